WITH late AS (SELECT * FROM lib.loan WHERE due < '2019-03-04'),
often AS (SELECT member_id FROM late GROUP BY member_id HAVING COUNT(*) > 3)
SELECT v.name FROM lib.borrower v
JOIN often ON often.member_id = v.who
JOIN lib.member m ON m.member_id = v.who;
