CREATE TABLE lib.member (member_id INT PRIMARY KEY, name VARCHAR(80), branch_id INT);
CREATE TABLE lib.book (book_id INT PRIMARY KEY, title VARCHAR(200));
CREATE TABLE lib.loan (loan_id INT PRIMARY KEY, member_id INT REFERENCES lib.member (member_id), book_id INT, due DATE);
GO
CREATE VIEW lib.borrower AS SELECT member_id AS who, name FROM lib.member;
GO
CREATE SYNONYM lib.reader FOR lib.member;
