SELECT l.member_id AS who, l.book_id INTO #out FROM lib.loan l;
INSERT INTO mart.lending (person, title)
SELECT m.name, b.title FROM #out o
JOIN lib.member m ON m.member_id = o.who
LEFT JOIN lib.book b ON b.book_id = o.book_id;
UPDATE lib.reader SET name = UPPER(name);
