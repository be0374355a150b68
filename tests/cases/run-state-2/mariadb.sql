CREATE TABLE `archive` (
  `id` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `archive` VALUES (1);
CREATE TABLE `history` (
  `n` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `history` VALUES (2);
CREATE TABLE `inbox` (
  `id` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
CREATE TABLE `old_price` (
  `p` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `old_price` VALUES (5);
CREATE TABLE `price` (
  `p` int(11) DEFAULT NULL,
  `unit` text DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `price` VALUES (500,NULL);
CREATE TABLE `sale` (
  `id` int(11) NOT NULL,
  `amount` int(11) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `by_amount` (`amount`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `sale` VALUES (1,5);
INSERT INTO `sale` VALUES (2,20);
CREATE TABLE `sqlguard_state` (
  `id` varchar(64) NOT NULL,
  `version` int(11) NOT NULL,
  `details` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `sqlguard_state` VALUES ('052948f68cf45232',2,'{\"record\":\"step\",\"id\":\"052948f68cf45232\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"schema.sql\",\"serial\":6,\"digest\":\"da5692fc5bd65370e291c62e4a03f7382e9e772d3a7ac3582ec5222bc15f94c4\",\"identities\":[\"e0ef7645ef5c9cf1e5be63123983a13695e33ebc2a1b1e028d9687ce1ce72f02\"],\"wrote\":[[\"format_2\",\"stock\"],[\"format_2\",\"history\"]]}');
INSERT INTO `sqlguard_state` VALUES ('0a09609790b05ed8',2,'{\"record\":\"step\",\"id\":\"0a09609790b05ed8\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"one.sql\",\"serial\":1,\"digest\":\"b249d2a3300a2cfc0d1c616a4f914e1fa0cb1c6577f4349d0ca24209e480b9fa\",\"identities\":[\"adc117e78e9db783e457dbe64b6e1238117e7d8dd0d358c9b2d02428a7a06e9d\"]}');
INSERT INTO `sqlguard_state` VALUES ('43eefcc7cd3e61549177b6913e277ab1a4d8433eaae339b156a82edc986cb8e0',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"old_price\"],\"stamp\":\"bfe2b078ea71\",\"contents\":\"1 352493647291012622\",\"parts\":[[\"column\",\"p\",\"45be54f43a4e5550\"]],\"steps\":[\"d389a594719e81d2\"]}');
INSERT INTO `sqlguard_state` VALUES ('4d0f9249909e12fd',2,'{\"record\":\"step\",\"id\":\"4d0f9249909e12fd\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"migrations/V2__seed.sql\",\"serial\":13,\"digest\":\"72f3aeaf8561d2223dc32f24ee3e2cd7cfd26d2129837b493ac50f0348aab4f8\",\"identities\":[\"2d5cd3efc3b8bfbda2d09cfeeca744ac8fdf614c0e7c611f9d6804c399c3e6fc\"],\"is_change\":true,\"wrote\":[[\"format_2\",\"users\"]]}');
INSERT INTO `sqlguard_state` VALUES ('5a68148532aa0b5c',2,'{\"record\":\"step\",\"id\":\"5a68148532aa0b5c\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"load.sql\",\"serial\":8,\"digest\":\"11736e59428645f74678270a03d6c8ffc6a8fe352605c75500dd4cd8071ee9fb\",\"identities\":[\"02ddc9bc6a2df3391f966564c07cb86dcb04231c5b6abdf63d553f54da589c39\"],\"read\":[[\"format_2\",\"sale\"]],\"wrote\":[[\"format_2\",\"stock\"]]}');
INSERT INTO `sqlguard_state` VALUES ('5abbc5bf8ddc94f5',2,'{\"record\":\"step\",\"id\":\"5abbc5bf8ddc94f5\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"migrations/V1__users.sql\",\"serial\":12,\"digest\":\"e9b3ffe72ed18daf20b21fcf4490ce537302aab7447869c9a3f965f41921e4a3\",\"identities\":[\"8c6d998d39e7f70ff6c51026b66b48a43bc0c6c6d02d52f02741b169e168a9cf\"],\"is_change\":true,\"wrote\":[[\"format_2\",\"users\"]]}');
INSERT INTO `sqlguard_state` VALUES ('726b7defa4f22fc2',2,'{\"record\":\"step\",\"id\":\"726b7defa4f22fc2\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"03_archive.sql\",\"serial\":4,\"digest\":\"f0791217ff899d3b6a2986be91c17c1ce624e6674a6774d9194eaf88836510ee\",\"identities\":[\"5f93fc24689ad8fba735831797caeb32fd637f52d9dc11302798683db072b652\"],\"read\":[[\"format_2\",\"inbox\"]],\"wrote\":[[\"format_2\",\"archive\"]]}');
INSERT INTO `sqlguard_state` VALUES ('75caaf448d5a205d',2,'{\"record\":\"step\",\"id\":\"75caaf448d5a205d\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"keep.sql\",\"serial\":9,\"digest\":\"98a930763ba00dcbebde568637857af413575a5102dc9b574b71c5eb6d334682\",\"identities\":[\"ac82c55dd38ccd75151d8bb5997740ed9cd165dee0594009cf2c3f8bf531d0ab\"],\"is_change\":true,\"read\":[[\"format_2\",\"stock\"]],\"wrote\":[[\"format_2\",\"history\"]]}');
INSERT INTO `sqlguard_state` VALUES ('777bef9c9bc013ba21cbb3b4b39a929020376f2970c7aff41a1ff5aedc41381c',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"stock\"],\"stamp\":\"2e1f6e8d9bd8\",\"contents\":\"2 878725311606362811\",\"parts\":[[\"column\",\"n\",\"45be54f43a4e5550\"]],\"steps\":[\"052948f68cf45232\",\"5a68148532aa0b5c\"]}');
INSERT INTO `sqlguard_state` VALUES ('889c8c3443e0bbc7',2,'{\"record\":\"step\",\"id\":\"889c8c3443e0bbc7\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"sale.sql\",\"serial\":7,\"digest\":\"57fb382adb6d373d5060451ced1f85cb5479c370f90e200808c9ea0e2ec3018d\",\"identities\":[\"11352126c09984f3d469d10be5809d3918ae324f2d56c7c27caac81e4b84d3e1\"],\"wrote\":[[\"format_2\",\"sale\"]]}');
INSERT INTO `sqlguard_state` VALUES ('88ac6227452bf07f8cfa3e88276bac3ff34d83bb416efd09b0ec543a78162c95',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"users\"],\"stamp\":\"96162583b3a8\",\"contents\":\"1 183678768476723716\",\"parts\":[[\"column\",\"id\",\"45be54f43a4e5550\"]],\"steps\":[\"5abbc5bf8ddc94f5\",\"4d0f9249909e12fd\"]}');
INSERT INTO `sqlguard_state` VALUES ('8be57efb658c819c',2,'{\"record\":\"step\",\"id\":\"8be57efb658c819c\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"04_purge.sql\",\"serial\":5,\"digest\":\"cc5cc7d89498b97553fd34351b6c0011af05a38e35fad04643815b72c01c375a\",\"identities\":[\"d6af4fab1f99ed9c5f9bc72b28830502e37f8c4196ad7beda408bbed32a64e47\"],\"is_change\":true,\"read\":[[\"format_2\",\"inbox\"]],\"wrote\":[[\"format_2\",\"inbox\"]],\"purged\":[[\"format_2\",\"inbox\"]]}');
INSERT INTO `sqlguard_state` VALUES ('901fd3bcdce0b7df1d3c1e28b1242cfbc9d801161afb2cdf683f710696c4391e',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"sale\"],\"stamp\":\"3815e4e5ce52\",\"contents\":\"2 1506271497601681287\",\"parts\":[[\"index\",\"PRIMARY\",\"e3b0c44298fc1c14\"],[\"index\",\"by_amount\",\"e3b0c44298fc1c14\"],[\"column\",\"id\",\"6ff8780aa7b8e8d2\"],[\"column\",\"amount\",\"45be54f43a4e5550\"],[\"constraint\",\"PRIMARY\",\"e3b0c44298fc1c14\"]],\"steps\":[\"889c8c3443e0bbc7\",\"d8f3089bf61989fb\"]}');
INSERT INTO `sqlguard_state` VALUES ('bf3aa55f91d23ecd',2,'{\"record\":\"step\",\"id\":\"bf3aa55f91d23ecd\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"02_cents.sql\",\"serial\":3,\"digest\":\"23bf97bd31732763255a0b21135a9855ac7d33fafeec14db6cb8faee7cb1fae6\",\"identities\":[\"05d9f19f6f10b2b03192147f2d073b393ee0027f1e6bc8e033aba540caaabb48\"],\"is_change\":true,\"wrote\":[[\"format_2\",\"price\"]],\"purged\":[[\"format_2\",\"price\"]]}');
INSERT INTO `sqlguard_state` VALUES ('bf66a5984ae7a1c95bfa1b80ea419bb4677eba295cdd22039737b1813012de8b',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"history\"],\"stamp\":\"2e1f6e8d9bd8\",\"contents\":\"1 461045312622375423\",\"parts\":[[\"column\",\"n\",\"45be54f43a4e5550\"]],\"steps\":[\"052948f68cf45232\",\"75caaf448d5a205d\"]}');
INSERT INTO `sqlguard_state` VALUES ('d389a594719e81d2',2,'{\"record\":\"step\",\"id\":\"d389a594719e81d2\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"01_copy.sql\",\"serial\":2,\"digest\":\"7206b9cf4fd6b92a5f4f6ccd8ff416e7528dc8a49059c138c3375e0d5a20eca1\",\"identities\":[\"a364c07fcac87d7260b8723de12b046bf51382be9ca8619616bf115734cebf3c\"],\"read\":[[\"format_2\",\"price\"]],\"wrote\":[[\"format_2\",\"old_price\"]]}');
INSERT INTO `sqlguard_state` VALUES ('d4df499aacbc1de6',2,'{\"record\":\"step\",\"id\":\"d4df499aacbc1de6\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"list.sql\",\"serial\":11,\"digest\":\"a0fd951925610d33413368c642677091b552d6fb89c55c6f81fa6685e9f059ea\",\"identities\":[\"4e71afa6fc8624b9d948194ec40bbd17e801511e6381527b2a055a408eebe13e\"],\"read\":[[\"format_2\",\"seen\"],[\"format_2\",\"stock\"]]}');
INSERT INTO `sqlguard_state` VALUES ('d8f3089bf61989fb',2,'{\"record\":\"step\",\"id\":\"d8f3089bf61989fb\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"sale_index.sql\",\"serial\":14,\"digest\":\"9072ab1ef12f2979de3bcfe50db0594ea5e3a2340b13f36106b84a6dcec0ea22\",\"identities\":[\"349159f87a556f283877884afc68ea8009af76c1b64b8bae8c3426de20dffc0f\"],\"wrote\":[[\"format_2\",\"sale\"]]}');
INSERT INTO `sqlguard_state` VALUES ('df74d1b291a9be22584e0ee4cc7890a040e55136f85474c8c566593d7ef71146',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"archive\"],\"stamp\":\"96162583b3a8\",\"contents\":\"1 183678768476723716\",\"parts\":[[\"column\",\"id\",\"45be54f43a4e5550\"]],\"steps\":[\"726b7defa4f22fc2\"]}');
INSERT INTO `sqlguard_state` VALUES ('f8afac61c06f39c5670323912812627848cbb9279ffb0706fe789bc02b3e6c5c',2,'{\"record\":\"table\",\"name\":[\"format_2\",\"seen\"],\"stamp\":\"2b819ac3997b\",\"contents\":\"2b819ac3997b\",\"parts\":[],\"steps\":[\"face1cc66b4ac6d6\"]}');
INSERT INTO `sqlguard_state` VALUES ('face1cc66b4ac6d6',2,'{\"record\":\"step\",\"id\":\"face1cc66b4ac6d6\",\"pipeline\":\"ee666cf6d6e7b16b\",\"checkout\":\"6295f37418984aa8\",\"step\":\"seen.sql\",\"serial\":10,\"digest\":\"34492fc73ded234c8ddcb0129e4e35c3d775b930ceab0287b13dda9a91c75c90\",\"identities\":[\"aa0858e456d467c19c7ee4b19b00c35b3ad5fdada3b58ef2767cbb32c7009d28\"],\"wrote\":[[\"format_2\",\"seen\"]]}');
INSERT INTO `sqlguard_state` VALUES ('ff5685eb82506e02e182b6bb8665f09a052156c171ab017713d824ada150baa0',2,'{\"record\":\"table\",\"name\":[\"file:ee666cf6d6e7b16b\",\"reports/list.txt\"],\"contents\":\"ba8a8443999da0d231c49e5248a5bc816d88a2c74df7b5e10632aa78e4202519\",\"steps\":[\"d4df499aacbc1de6\"]}');
CREATE TABLE `stock` (
  `n` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `stock` VALUES (5);
INSERT INTO `stock` VALUES (20);
CREATE TABLE `users` (
  `id` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO `users` VALUES (1);
CREATE ALGORITHM=UNDEFINED DEFINER=`tester`@`localhost` SQL SECURITY DEFINER VIEW `seen` AS select `stock`.`n` AS `n` from `stock`;
CREATE DEFINER=`tester`@`localhost` FUNCTION `one`() RETURNS int(11)
    DETERMINISTIC
RETURN 1;
