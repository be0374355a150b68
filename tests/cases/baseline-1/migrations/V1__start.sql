CREATE TABLE crm.customer (id int PRIMARY KEY, email text, fax text);
CREATE TABLE crm.account (id int PRIMARY KEY, customer_id int REFERENCES crm.customer (id), is_deleted bit);
