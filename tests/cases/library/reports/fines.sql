SELECT 1 FROM lib.loan l
FULL JOIN pay.fine f ON f.loan_id = l.loan_id AND f.member_id = l.member_id AND f.amount > 4417;
