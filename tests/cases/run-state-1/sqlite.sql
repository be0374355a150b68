BEGIN TRANSACTION;
CREATE TABLE history (n int);
INSERT INTO "history" VALUES(2);
CREATE TABLE old_price(p INT);
INSERT INTO "old_price" VALUES(500);
CREATE TABLE price (p int, unit text);
INSERT INTO "price" VALUES(500,NULL);
CREATE TABLE sale (id int PRIMARY KEY, amount int);
INSERT INTO "sale" VALUES(1,5);
INSERT INTO "sale" VALUES(2,20);
CREATE TABLE sqlguard_state (
	id VARCHAR(64) NOT NULL, 
	version INTEGER NOT NULL, 
	details TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "sqlguard_state" VALUES('718a726182ffbc34bcc8f0b27ff6ea8927b4b531702cf67829a49c42051625e2',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"02_cents.sql","kind":"table","schema":"main","name":"price","stamp":"65b94ca7153ca78b","is_whole":false,"parts":[["column","unit","e4d19feca70456eb","02_cents.sql"]],"rows":null}');
INSERT INTO "sqlguard_state" VALUES('b6bc4793a228fe7b7bab898001263de62bc65383867fcb7fa08d27097e789a9c',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"02_cents.sql","digest":"bbb5f00c439bd525e63754009436a77e5a619f08161504959d4a3fc4976143b3","serial":1,"checkout":"7dcebed2d23b30c3","outputs":[["main","price","unit"]],"wrote":[["main","price"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('b1cbfab74144a2c7815be8c8e79c04ea35dc874db32b892df72ff30a2bdb6ff0',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"01_copy.sql","kind":"table","schema":"main","name":"old_price","stamp":"1ef07defde3e5e9a","is_whole":true,"parts":[],"rows":1}');
INSERT INTO "sqlguard_state" VALUES('2a71e45201a0fefd8e21196c9029be2804d3a8199d03a2e6c6dfa492b452f128',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"01_copy.sql","digest":"375eafc117e5c5d749fe6b901726ce917afcff74a83b6e5ea928d1a3d4127f58","serial":2,"checkout":"7dcebed2d23b30c3","outputs":[["main","old_price",""]],"wrote":[["main","old_price"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('518d1009cade41d60f6fbe5441141fb8ef48106486047691a1fbbccc1a450f07',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"schema.sql","kind":"table","schema":"main","name":"history","stamp":"b5c0fcfcbd5878f4","is_whole":true,"parts":[],"rows":null}');
INSERT INTO "sqlguard_state" VALUES('58caab78d9e72877f121032b39dac93ef40ff4feba68bbc1ad48d7ad0e5f0fa4',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"schema.sql","digest":"61e2f3f0c7844c9ab1c05c60366ebded8ef93a534d52cc4949b49787cd1e496f","serial":3,"checkout":"7dcebed2d23b30c3","outputs":[["main","stock",""],["main","history",""]],"wrote":[["main","stock"],["main","history"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('02b30580b5df0fa9de33c0782c41a4927be2ec6cb122c7f7b6d47e3fa6d1e7fd',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"sale.sql","digest":"777fbe76cf319a6cc5719505a4f3d914d559da61add6d27f1ab0027d487f9f25","serial":4,"checkout":"7dcebed2d23b30c3","outputs":[["main","sale",""]],"wrote":[["main","sale"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('071eb71a5be291b26f2f9419738a1bbeb9190e6dfa5bb4996abfbb2fca871a21',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"schema.sql","kind":"table","schema":"main","name":"stock","stamp":"45cccbe3bb1381ae","is_whole":true,"parts":[],"rows":2}');
INSERT INTO "sqlguard_state" VALUES('39b302f0431ca31bd9b51a0f1e0b68c549aed7a0de2acc2887020375568996a3',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"load.sql","digest":"57235cac12e262f2da2029cffdc736e05307f686fe008bc55714dda4a5277eb1","serial":5,"checkout":"7dcebed2d23b30c3","outputs":[],"wrote":[["main","stock"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('5fb2e1a6e3eb233b40f9f5522d9e2fb95c4e68fae6e77af3035875a1c4098c37',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"keep.sql","digest":"a7c2cd3d93e22bf822dad4c95a075eb953eff8278ea7cd5033c73e9eeb2bb766","serial":6,"checkout":"7dcebed2d23b30c3","outputs":[],"wrote":[["main","history"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('1e21eb2da7f3d56ef5bca06f48350f5c768250c2c6cef439b325bad878877edd',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"seen.sql","kind":"table","schema":"main","name":"seen","stamp":"34492fc73ded234c","is_whole":true,"parts":[],"rows":null}');
INSERT INTO "sqlguard_state" VALUES('e30cb8c6e93acd36de0100a054b4d9ca74873c8ea8488751823e2a8c6186d2f3',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"seen.sql","digest":"d13a8610b24092662165e4ca0f92afb134041c52a36f25174dbf8e3482dd77d8","serial":7,"checkout":"7dcebed2d23b30c3","outputs":[["main","seen",""]],"wrote":[["main","seen"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('c5b62f3b86550d3571b6756e388d06aaea28a97674eec557cb0ce26d0b0e2301',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"list.sql","digest":"a12ebbd1d0165d0fb3abb02b938318bd9344bb0d4854c8543bea8d944427fb8b","serial":8,"checkout":"7dcebed2d23b30c3","outputs":[],"wrote":[],"report":"48ddc8445764efa12898211677ba1f5840e3badcd32ee69478601ec2bb213678","report_path":"reports/list.txt"}');
INSERT INTO "sqlguard_state" VALUES('0758dc43ad2b984d3c54d8b73a971e84c3a1aa31ff5320e2372a2cedd355b321',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"migrations/V1__users.sql","digest":"537129faaa4be351bd58fa07b80cf56476785f89e597a6820328d2c49ac6ae05","serial":9,"checkout":"7dcebed2d23b30c3","outputs":[["main","users",""]],"wrote":[["main","users"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('d9e6ada9d0a103ea95bc085593d8a182ba28c7f67e0697891d3eed01a7688b62',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"migrations/V1__users.sql","kind":"table","schema":"main","name":"users","stamp":"4e6a4e13b8296e5b","is_whole":true,"parts":[],"rows":1}');
INSERT INTO "sqlguard_state" VALUES('f8f4faafcc7e8c129880851b93320c12e8af6690224634264e0960c07916ea71',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"migrations/V2__seed.sql","digest":"1cda4cca3718db5cf3533cbd0a573011ddcd82e1ee5f1214d65f58fc4e59ee4b","serial":10,"checkout":"7dcebed2d23b30c3","outputs":[],"wrote":[["main","users"]],"report":"","report_path":""}');
INSERT INTO "sqlguard_state" VALUES('e5ade77fd299fafce4670dcef8d5f81aa0301bc445577f4d53795ec8790e5632',1,'{"record":"object","pipeline":"e4d19feca70456eb","step":"sale.sql","kind":"table","schema":"main","name":"sale","stamp":"fdc05eb3a4254ff3","is_whole":true,"parts":[["index","by_amount","e4d19feca70456eb","sale_index.sql"]],"rows":2}');
INSERT INTO "sqlguard_state" VALUES('78764897dd579b8f77a6ffc43f02e78add04cc75ddcea54ee49c3bce5cb94668',1,'{"record":"step","pipeline":"e4d19feca70456eb","step":"sale_index.sql","digest":"7aac24d328dfda49fbb352549e057e7c88a5c45d43217dc35a80a9862e75bb9e","serial":11,"checkout":"7dcebed2d23b30c3","outputs":[],"wrote":[],"report":"","report_path":""}');
CREATE TABLE stock (n int);
INSERT INTO "stock" VALUES(5);
INSERT INTO "stock" VALUES(20);
CREATE TABLE users (id int);
INSERT INTO "users" VALUES(1);
CREATE VIEW seen AS SELECT n FROM stock;
CREATE INDEX by_amount ON sale (amount);
COMMIT;
