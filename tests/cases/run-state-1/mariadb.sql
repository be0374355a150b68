CREATE TABLE `history` (
  `n` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO history VALUES (2);
CREATE TABLE `old_price` (
  `p` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO old_price VALUES (500);
CREATE TABLE `price` (
  `p` int(11) DEFAULT NULL,
  `unit` text DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO price VALUES (500, NULL);
CREATE TABLE `sale` (
  `id` int(11) NOT NULL,
  `amount` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_amount` (`amount`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO sale VALUES (1, 5);
INSERT INTO sale VALUES (2, 20);
CREATE TABLE `stock` (
  `n` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO stock VALUES (5);
INSERT INTO stock VALUES (20);
CREATE TABLE `users` (
  `id` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO users VALUES (1);
CREATE TABLE `sqlguard_state` (
  `id` varchar(64) NOT NULL,
  `version` int(11) NOT NULL,
  `details` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO sqlguard_state VALUES ('00d3d6b5c0df5a80bea09741d5766f410a1cd90a5536860536cc1526015aa5ae', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"schema.sql","kind":"table","schema":"format_1","name":"history","stamp":"2e1f6e8d9bd8","is_whole":true,"parts":[],"rows":null}');
INSERT INTO sqlguard_state VALUES ('034ba2d56d6103ba348d16eb39ece62685fe6bce857f7afcf1df0acb6ab4f140', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"02_cents.sql","kind":"table","schema":"format_1","name":"price","stamp":"4906074fc0c2","is_whole":false,"parts":[["column","unit","6ab936668e5cd804","02_cents.sql"]],"rows":null}');
INSERT INTO sqlguard_state VALUES ('040f90462fb905025d8225d8f2b4c6536114f61a4e683d78495b492843109181', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"01_copy.sql","digest":"375eafc117e5c5d749fe6b901726ce917afcff74a83b6e5ea928d1a3d4127f58","serial":2,"checkout":"57b074367a874017","outputs":[["format_1","old_price",""]],"wrote":[["format_1","old_price"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('0e1fd5e14fbc6fcf84ad91b9bac4dcf4a5bf9ffab8d358585df6e0fb2a9f9ced', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"migrations/V1__users.sql","kind":"table","schema":"format_1","name":"users","stamp":"96162583b3a8","is_whole":true,"parts":[],"rows":1}');
INSERT INTO sqlguard_state VALUES ('1827219788e59e5d4dabe6e3f6012014468a77b22a1a534bab818f009ebe25aa', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"schema.sql","digest":"61e2f3f0c7844c9ab1c05c60366ebded8ef93a534d52cc4949b49787cd1e496f","serial":3,"checkout":"57b074367a874017","outputs":[["format_1","stock",""],["format_1","history",""]],"wrote":[["format_1","stock"],["format_1","history"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('18338bfd3c1a2f15998512209e25741d8be0672efea7bbae69e1dc68cb17d9f0', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"seen.sql","kind":"table","schema":"format_1","name":"seen","stamp":"8504e6f62b61","is_whole":true,"parts":[],"rows":null}');
INSERT INTO sqlguard_state VALUES ('365fe90fdb6f9609f9626956910c98b6bc062f26b0870e667190edc1810f0b5a', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"sale_index.sql","digest":"7aac24d328dfda49fbb352549e057e7c88a5c45d43217dc35a80a9862e75bb9e","serial":11,"checkout":"57b074367a874017","outputs":[],"wrote":[],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('46914a75c4bf30ce0c9059b2e63b18a6d5475bb06063e6e7dcb78493ede4dfda', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"schema.sql","kind":"table","schema":"format_1","name":"stock","stamp":"2e1f6e8d9bd8","is_whole":true,"parts":[],"rows":2}');
INSERT INTO sqlguard_state VALUES ('4a5ea8bed115032f8a8cf0cfd34910c4826cfb7053c8d99fdebd1468a6478ae1', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"seen.sql","digest":"d13a8610b24092662165e4ca0f92afb134041c52a36f25174dbf8e3482dd77d8","serial":7,"checkout":"57b074367a874017","outputs":[["format_1","seen",""]],"wrote":[["format_1","seen"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('4d2301b8a187428a8c06cb06e4bf133674b2c1e5dcdef7ddd76fb16532c62e2d', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"load.sql","digest":"57235cac12e262f2da2029cffdc736e05307f686fe008bc55714dda4a5277eb1","serial":5,"checkout":"57b074367a874017","outputs":[],"wrote":[["format_1","stock"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('660d49e0a1660368952e8a910c59af5847009bd5d3def886ae13a0a1959d5570', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"migrations/V1__users.sql","digest":"537129faaa4be351bd58fa07b80cf56476785f89e597a6820328d2c49ac6ae05","serial":9,"checkout":"57b074367a874017","outputs":[["format_1","users",""]],"wrote":[["format_1","users"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('7a39294058360980e52e14c8f365e7eedbe0771b6a3614b976245da27ad07e20', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"list.sql","digest":"a12ebbd1d0165d0fb3abb02b938318bd9344bb0d4854c8543bea8d944427fb8b","serial":8,"checkout":"57b074367a874017","outputs":[],"wrote":[],"report":"ba8a8443999da0d231c49e5248a5bc816d88a2c74df7b5e10632aa78e4202519","report_path":"reports/list.txt"}');
INSERT INTO sqlguard_state VALUES ('96122877b907bbc301faf2605fe2af8be38ffb359961ebf8586a8cf608a4c1a4', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"sale.sql","kind":"table","schema":"format_1","name":"sale","stamp":"3815e4e5ce52","is_whole":true,"parts":[["index","by_amount","6ab936668e5cd804","sale_index.sql"]],"rows":2}');
INSERT INTO sqlguard_state VALUES ('9ade04fd522ad08ae7d563f896a3c63a7dc53749a4bf182dc896f3ef2d90710e', 1, '{"record":"object","pipeline":"6ab936668e5cd804","step":"01_copy.sql","kind":"table","schema":"format_1","name":"old_price","stamp":"bfe2b078ea71","is_whole":true,"parts":[],"rows":1}');
INSERT INTO sqlguard_state VALUES ('a6020f4f94dddd5dd7bc7deb349554809229ca2cee5ab481d492ba191f5216e4', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"migrations/V2__seed.sql","digest":"1cda4cca3718db5cf3533cbd0a573011ddcd82e1ee5f1214d65f58fc4e59ee4b","serial":10,"checkout":"57b074367a874017","outputs":[],"wrote":[["format_1","users"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('a6a6cc0c90bb3d21d78fe4ea26f180b248b2bf925d39280cf22590e9f2cae9c2', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"sale.sql","digest":"777fbe76cf319a6cc5719505a4f3d914d559da61add6d27f1ab0027d487f9f25","serial":4,"checkout":"57b074367a874017","outputs":[["format_1","sale",""]],"wrote":[["format_1","sale"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('bca3680fbac96fc1f5520371888e8c2acde1cec0e93bf57aaa739672bb5550a9', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"02_cents.sql","digest":"bbb5f00c439bd525e63754009436a77e5a619f08161504959d4a3fc4976143b3","serial":1,"checkout":"57b074367a874017","outputs":[["format_1","price","unit"]],"wrote":[["format_1","price"]],"report":"","report_path":""}');
INSERT INTO sqlguard_state VALUES ('d51e933c18e1b5e92ba61d5ff10ca39b7bc1d17f05bee12f4f4cecd0eab08dc6', 1, '{"record":"step","pipeline":"6ab936668e5cd804","step":"keep.sql","digest":"a7c2cd3d93e22bf822dad4c95a075eb953eff8278ea7cd5033c73e9eeb2bb766","serial":6,"checkout":"57b074367a874017","outputs":[],"wrote":[["format_1","history"]],"report":"","report_path":""}');
CREATE VIEW seen AS SELECT n FROM stock;
