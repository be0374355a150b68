-- OIDs: {"price": "16385", "old_price": "16397", "stock": "16400", "history": "16403", "sale": "16406", "seen": "16411", "users": "16415"}
CREATE TABLE public.history (
    n integer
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
INSERT INTO public.history VALUES (2);
INSERT INTO public.old_price VALUES (500);
INSERT INTO public.price VALUES (500, NULL);
INSERT INTO public.sale VALUES (1, 5);
INSERT INTO public.sale VALUES (2, 20);
INSERT INTO public.sqlguard_state VALUES ('9fa81acf469835fe30afe69295cd6849aa91c77b4c198dc062cf62ba03a7016f', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"02_cents.sql","kind":"table","schema":"public","name":"price","stamp":"16385","is_whole":false,"parts":[["column","unit","77bec157a53d127f","02_cents.sql"]],"rows":null}');
INSERT INTO public.sqlguard_state VALUES ('9569c15ca8fb2473a8933f87df1a881611bc40a6e3b3061a021bfab114094f36', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"02_cents.sql","digest":"bbb5f00c439bd525e63754009436a77e5a619f08161504959d4a3fc4976143b3","serial":1,"checkout":"6e5ef50e5730c88e","outputs":[["public","price","unit"]],"wrote":[["public","price"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('dfc4010e994fc0861597d5f50aa21572298013e778387cde0208282b97c3e7fb', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"01_copy.sql","kind":"table","schema":"public","name":"old_price","stamp":"16397","is_whole":true,"parts":[],"rows":1}');
INSERT INTO public.sqlguard_state VALUES ('6dd6ccaa5f28ca52c1fa7eff95500959acbb4e20ae4f6815c0982e63448d7053', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"01_copy.sql","digest":"375eafc117e5c5d749fe6b901726ce917afcff74a83b6e5ea928d1a3d4127f58","serial":2,"checkout":"6e5ef50e5730c88e","outputs":[["public","old_price",""]],"wrote":[["public","old_price"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('ccd94192f998783ce48ccca65f28b92aaf7f86ece0a22bac7e8bd4102441656c', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"schema.sql","kind":"table","schema":"public","name":"history","stamp":"16403","is_whole":true,"parts":[],"rows":null}');
INSERT INTO public.sqlguard_state VALUES ('64250a15dfe3f97e32a822ef8d893fa63ba53e26c9f0dbaa3891abee54c582ed', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"schema.sql","digest":"61e2f3f0c7844c9ab1c05c60366ebded8ef93a534d52cc4949b49787cd1e496f","serial":3,"checkout":"6e5ef50e5730c88e","outputs":[["public","stock",""],["public","history",""]],"wrote":[["public","stock"],["public","history"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('93c66089d1bf45a79df51503b617041ab2e6a0ba5114986fe54d051979a993ed', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"sale.sql","digest":"777fbe76cf319a6cc5719505a4f3d914d559da61add6d27f1ab0027d487f9f25","serial":4,"checkout":"6e5ef50e5730c88e","outputs":[["public","sale",""]],"wrote":[["public","sale"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('b847793ca62d5885e766192fdb41ed9265f16af9d6c5b7169d3797a252eedc7b', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"schema.sql","kind":"table","schema":"public","name":"stock","stamp":"16400","is_whole":true,"parts":[],"rows":2}');
INSERT INTO public.sqlguard_state VALUES ('0c743d6b025839af23bb69d76368d7b485f315c6ad629a177f09cdd041c5bf85', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"load.sql","digest":"57235cac12e262f2da2029cffdc736e05307f686fe008bc55714dda4a5277eb1","serial":5,"checkout":"6e5ef50e5730c88e","outputs":[],"wrote":[["public","stock"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('19a78062d00f4bb96fb801201b7dc862d29b2d07e8640a43f3768fcaccf9bae9', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"keep.sql","digest":"a7c2cd3d93e22bf822dad4c95a075eb953eff8278ea7cd5033c73e9eeb2bb766","serial":6,"checkout":"6e5ef50e5730c88e","outputs":[],"wrote":[["public","history"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('f7fd586aeb372e8fe75652b321d80080588b69b870797e38ef6c5a06073ea2a7', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"seen.sql","kind":"table","schema":"public","name":"seen","stamp":"16411","is_whole":true,"parts":[],"rows":null}');
INSERT INTO public.sqlguard_state VALUES ('dcb928bb24230198a24cc42f184a10e42df7369e04868d9284d6e2eaf899f3cb', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"seen.sql","digest":"d13a8610b24092662165e4ca0f92afb134041c52a36f25174dbf8e3482dd77d8","serial":7,"checkout":"6e5ef50e5730c88e","outputs":[["public","seen",""]],"wrote":[["public","seen"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('f7aa0a50fd419dfb5aedf474583ffcb7c5051d98bbd956925cd811b1e12b7615', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"list.sql","digest":"a12ebbd1d0165d0fb3abb02b938318bd9344bb0d4854c8543bea8d944427fb8b","serial":8,"checkout":"6e5ef50e5730c88e","outputs":[],"wrote":[],"report":"48ddc8445764efa12898211677ba1f5840e3badcd32ee69478601ec2bb213678","report_path":"reports/list.txt"}');
INSERT INTO public.sqlguard_state VALUES ('6286a0de4a9abf432a7187c285454283da6249241d0ed6df1c89b8cd086e7785', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"migrations/V1__users.sql","digest":"537129faaa4be351bd58fa07b80cf56476785f89e597a6820328d2c49ac6ae05","serial":9,"checkout":"6e5ef50e5730c88e","outputs":[["public","users",""]],"wrote":[["public","users"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('4ebcaf6afc479202e19912456f5760c8a03115932be7a0a01b7f2ad509031eb0', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"migrations/V1__users.sql","kind":"table","schema":"public","name":"users","stamp":"16415","is_whole":true,"parts":[],"rows":1}');
INSERT INTO public.sqlguard_state VALUES ('f3db84bae48eb9cad2ffff40c05b367e420efe61e5c624b81d0c25a8598b9e75', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"migrations/V2__seed.sql","digest":"1cda4cca3718db5cf3533cbd0a573011ddcd82e1ee5f1214d65f58fc4e59ee4b","serial":10,"checkout":"6e5ef50e5730c88e","outputs":[],"wrote":[["public","users"]],"report":"","report_path":""}');
INSERT INTO public.sqlguard_state VALUES ('e6ee63ffdacfe9007738cd0fb6d1343cc758ddb3e0a8af30135429474947f784', 1, '{"record":"object","pipeline":"77bec157a53d127f","step":"sale.sql","kind":"table","schema":"public","name":"sale","stamp":"16406","is_whole":true,"parts":[["index","by_amount","77bec157a53d127f","sale_index.sql"]],"rows":2}');
INSERT INTO public.sqlguard_state VALUES ('3e1b597e3a62117f3ba595a403937f3f0b654d426b825665721af40293e84314', 1, '{"record":"step","pipeline":"77bec157a53d127f","step":"sale_index.sql","digest":"7aac24d328dfda49fbb352549e057e7c88a5c45d43217dc35a80a9862e75bb9e","serial":11,"checkout":"6e5ef50e5730c88e","outputs":[],"wrote":[],"report":"","report_path":""}');
INSERT INTO public.stock VALUES (5);
INSERT INTO public.stock VALUES (20);
INSERT INTO public.users VALUES (1);
ALTER TABLE ONLY public.sale
    ADD CONSTRAINT sale_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sqlguard_state
    ADD CONSTRAINT sqlguard_state_pkey PRIMARY KEY (id);
CREATE INDEX by_amount ON public.sale USING btree (amount);
