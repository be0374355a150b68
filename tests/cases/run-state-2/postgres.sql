CREATE FUNCTION public.one() RETURNS integer
    LANGUAGE sql
    RETURN 1;
CREATE TABLE public.archive (
    id integer
);
CREATE TABLE public.history (
    n integer
);
CREATE TABLE public.inbox (
    id integer
);
CREATE TABLE public.old_price (
    p integer
);
CREATE TABLE public.price (
    p integer,
    unit text
);
CREATE TABLE public.sale (
    id integer NOT NULL,
    amount integer
);
CREATE TABLE public.stock (
    n integer
);
CREATE VIEW public.seen AS
 SELECT stock.n
   FROM public.stock;
CREATE TABLE public.sqlguard_state (
    id character varying(64) NOT NULL,
    version integer NOT NULL,
    details text NOT NULL
);
CREATE TABLE public.users (
    id integer
);
INSERT INTO public.archive VALUES (1);
INSERT INTO public.history VALUES (2);
INSERT INTO public.old_price VALUES (5);
INSERT INTO public.price VALUES (500, NULL);
INSERT INTO public.sale VALUES (1, 5);
INSERT INTO public.sale VALUES (2, 20);
INSERT INTO public.sqlguard_state VALUES ('4f2a099bf029e204', 2, '{"record":"step","id":"4f2a099bf029e204","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"one.sql","serial":1,"digest":"499316c4cf68859dfc5aa9724dd978ea4f2396de27b8b160b358073f8081dc61","identities":["c045f6068f6b9b9ae6bcb8921a8059836906fd4304bff734befdfeb37cace040"]}');
INSERT INTO public.sqlguard_state VALUES ('d6dba608165b6a56a564f248e1aa9a167fa809d052b14529684e7889970d0547', 2, '{"record":"table","name":["public","old_price"],"stamp":"16399","contents":"1 732","parts":[["owner","tester","e3b0c44298fc1c14"],["column","p","3a8245db08d3bcc6"]],"steps":["be948d1afa53e3e6"]}');
INSERT INTO public.sqlguard_state VALUES ('be948d1afa53e3e6', 2, '{"record":"step","id":"be948d1afa53e3e6","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"01_copy.sql","serial":2,"digest":"7206b9cf4fd6b92a5f4f6ccd8ff416e7528dc8a49059c138c3375e0d5a20eca1","identities":["a364c07fcac87d7260b8723de12b046bf51382be9ca8619616bf115734cebf3c"],"read":[["public","price"]],"wrote":[["public","old_price"]]}');
INSERT INTO public.sqlguard_state VALUES ('bec98434f0f2bd96', 2, '{"record":"step","id":"bec98434f0f2bd96","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"02_cents.sql","serial":3,"digest":"23bf97bd31732763255a0b21135a9855ac7d33fafeec14db6cb8faee7cb1fae6","identities":["05d9f19f6f10b2b03192147f2d073b393ee0027f1e6bc8e033aba540caaabb48"],"is_change":true,"wrote":[["public","price"]],"purged":[["public","price"]]}');
INSERT INTO public.sqlguard_state VALUES ('d8c69a01d7a4fc8260fc2622420dcb9899839b8f93a3e6a6223205bdf8044e5b', 2, '{"record":"table","name":["public","archive"],"stamp":"16404","contents":"1 734","parts":[["owner","tester","e3b0c44298fc1c14"],["column","id","3a8245db08d3bcc6"]],"steps":["af21646b34e839b3"]}');
INSERT INTO public.sqlguard_state VALUES ('af21646b34e839b3', 2, '{"record":"step","id":"af21646b34e839b3","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"03_archive.sql","serial":4,"digest":"f0791217ff899d3b6a2986be91c17c1ce624e6674a6774d9194eaf88836510ee","identities":["5f93fc24689ad8fba735831797caeb32fd637f52d9dc11302798683db072b652"],"read":[["public","inbox"]],"wrote":[["public","archive"]]}');
INSERT INTO public.sqlguard_state VALUES ('72cd2ef1214ee99b', 2, '{"record":"step","id":"72cd2ef1214ee99b","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"04_purge.sql","serial":5,"digest":"cc5cc7d89498b97553fd34351b6c0011af05a38e35fad04643815b72c01c375a","identities":["d6af4fab1f99ed9c5f9bc72b28830502e37f8c4196ad7beda408bbed32a64e47"],"is_change":true,"read":[["public","inbox"]],"wrote":[["public","inbox"]],"purged":[["public","inbox"]]}');
INSERT INTO public.sqlguard_state VALUES ('d72a6945a86960ad', 2, '{"record":"step","id":"d72a6945a86960ad","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"schema.sql","serial":6,"digest":"da5692fc5bd65370e291c62e4a03f7382e9e772d3a7ac3582ec5222bc15f94c4","identities":["e0ef7645ef5c9cf1e5be63123983a13695e33ebc2a1b1e028d9687ce1ce72f02"],"wrote":[["public","stock"],["public","history"]]}');
INSERT INTO public.sqlguard_state VALUES ('2fa652575f5e9f5f', 2, '{"record":"step","id":"2fa652575f5e9f5f","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"sale.sql","serial":7,"digest":"57fb382adb6d373d5060451ced1f85cb5479c370f90e200808c9ea0e2ec3018d","identities":["11352126c09984f3d469d10be5809d3918ae324f2d56c7c27caac81e4b84d3e1"],"wrote":[["public","sale"]]}');
INSERT INTO public.sqlguard_state VALUES ('19a1575a0f473243d8911554aa9adf2a1946a22370cc226b9897553a03f84420', 2, '{"record":"table","name":["public","stock"],"stamp":"16407","contents":"2 1476","parts":[["owner","tester","e3b0c44298fc1c14"],["column","n","3a8245db08d3bcc6"]],"steps":["d72a6945a86960ad","81fa0f86c5ef9605"]}');
INSERT INTO public.sqlguard_state VALUES ('81fa0f86c5ef9605', 2, '{"record":"step","id":"81fa0f86c5ef9605","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"load.sql","serial":8,"digest":"11736e59428645f74678270a03d6c8ffc6a8fe352605c75500dd4cd8071ee9fb","identities":["02ddc9bc6a2df3391f966564c07cb86dcb04231c5b6abdf63d553f54da589c39"],"read":[["public","sale"]],"wrote":[["public","stock"]]}');
INSERT INTO public.sqlguard_state VALUES ('1dc7d77600eedd8a47713b6a345a8ec151969238c79c9e212c3c3c27d5bb35e4', 2, '{"record":"table","name":["public","history"],"stamp":"16410","contents":"1 739","parts":[["owner","tester","e3b0c44298fc1c14"],["column","n","3a8245db08d3bcc6"]],"steps":["d72a6945a86960ad","fbd6dee817e9e0f6"]}');
INSERT INTO public.sqlguard_state VALUES ('fbd6dee817e9e0f6', 2, '{"record":"step","id":"fbd6dee817e9e0f6","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"keep.sql","serial":9,"digest":"98a930763ba00dcbebde568637857af413575a5102dc9b574b71c5eb6d334682","identities":["ac82c55dd38ccd75151d8bb5997740ed9cd165dee0594009cf2c3f8bf531d0ab"],"is_change":true,"read":[["public","stock"]],"wrote":[["public","history"]]}');
INSERT INTO public.sqlguard_state VALUES ('e9975a9f60d27c6581e5b5589cfd258d37d82eff5cb49de6cdd0a71120c3b28a', 2, '{"record":"table","name":["public","seen"],"stamp":"16418","contents":"5a8d450bdde54a4b6361123dfa1d634d","parts":[["owner","tester","e3b0c44298fc1c14"],["column","n","3a8245db08d3bcc6"]],"steps":["86e16b9274d7acf2"]}');
INSERT INTO public.sqlguard_state VALUES ('86e16b9274d7acf2', 2, '{"record":"step","id":"86e16b9274d7acf2","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"seen.sql","serial":10,"digest":"34492fc73ded234c8ddcb0129e4e35c3d775b930ceab0287b13dda9a91c75c90","identities":["aa0858e456d467c19c7ee4b19b00c35b3ad5fdada3b58ef2767cbb32c7009d28"],"wrote":[["public","seen"]]}');
INSERT INTO public.sqlguard_state VALUES ('70f8f9bf28261159', 2, '{"record":"step","id":"70f8f9bf28261159","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"list.sql","serial":11,"digest":"a0fd951925610d33413368c642677091b552d6fb89c55c6f81fa6685e9f059ea","identities":["4e71afa6fc8624b9d948194ec40bbd17e801511e6381527b2a055a408eebe13e"],"read":[["public","seen"],["public","stock"]]}');
INSERT INTO public.sqlguard_state VALUES ('0042736da6005d72b3c3b92b1822e51b1f5a4e0431049589eba2816c03b0c4c4', 2, '{"record":"table","name":["file:f4ca8fa848c2e588","reports/list.txt"],"contents":"48ddc8445764efa12898211677ba1f5840e3badcd32ee69478601ec2bb213678","steps":["70f8f9bf28261159"]}');
INSERT INTO public.sqlguard_state VALUES ('373389cbc0390c46', 2, '{"record":"step","id":"373389cbc0390c46","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"migrations/V1__users.sql","serial":12,"digest":"e9b3ffe72ed18daf20b21fcf4490ce537302aab7447869c9a3f965f41921e4a3","identities":["8c6d998d39e7f70ff6c51026b66b48a43bc0c6c6d02d52f02741b169e168a9cf"],"is_change":true,"wrote":[["public","users"]]}');
INSERT INTO public.sqlguard_state VALUES ('5df8c2e3dd166e6b78e109d1419d181f4b7a0285595325e26368fa2bd06132ed', 2, '{"record":"table","name":["public","users"],"stamp":"16422","contents":"1 743","parts":[["owner","tester","e3b0c44298fc1c14"],["column","id","3a8245db08d3bcc6"]],"steps":["373389cbc0390c46","28be673287c8f5e8"]}');
INSERT INTO public.sqlguard_state VALUES ('28be673287c8f5e8', 2, '{"record":"step","id":"28be673287c8f5e8","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"migrations/V2__seed.sql","serial":13,"digest":"72f3aeaf8561d2223dc32f24ee3e2cd7cfd26d2129837b493ac50f0348aab4f8","identities":["2d5cd3efc3b8bfbda2d09cfeeca744ac8fdf614c0e7c611f9d6804c399c3e6fc"],"is_change":true,"wrote":[["public","users"]]}');
INSERT INTO public.sqlguard_state VALUES ('53686a35f6cfebdb8e0b9fc831ce0168cb2244ee18745f19868e86e12e740dd6', 2, '{"record":"table","name":["public","sale"],"stamp":"16413","contents":"2 1474","parts":[["column","id","81c5f69198d3fbbf"],["column","amount","3a8245db08d3bcc6"],["owner","tester","e3b0c44298fc1c14"],["constraint","sale_pkey","e3b0c44298fc1c14"],["index","by_amount","e3b0c44298fc1c14"]],"steps":["2fa652575f5e9f5f","aa7b8abf237025c2"]}');
INSERT INTO public.sqlguard_state VALUES ('aa7b8abf237025c2', 2, '{"record":"step","id":"aa7b8abf237025c2","pipeline":"f4ca8fa848c2e588","checkout":"65362d9c41a6637e","step":"sale_index.sql","serial":14,"digest":"9072ab1ef12f2979de3bcfe50db0594ea5e3a2340b13f36106b84a6dcec0ea22","identities":["349159f87a556f283877884afc68ea8009af76c1b64b8bae8c3426de20dffc0f"],"wrote":[["public","sale"]]}');
INSERT INTO public.stock VALUES (5);
INSERT INTO public.stock VALUES (20);
INSERT INTO public.users VALUES (1);
ALTER TABLE ONLY public.sale
    ADD CONSTRAINT sale_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sqlguard_state
    ADD CONSTRAINT sqlguard_state_pkey PRIMARY KEY (id);
CREATE INDEX by_amount ON public.sale USING btree (amount);
