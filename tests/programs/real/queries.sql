-- Inserts, indexes, joins, window functions, full-text search, JSON, a rollback and an error.
CREATE TABLE item(id INTEGER PRIMARY KEY, bin INTEGER, name TEXT UNIQUE, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO item SELECT i, i * 7919 % 97, printf('item %x lot %d', i * 31, i % 13), i % 1000 / 8.0 FROM n;
CREATE INDEX by_bin ON item(bin, price);
SELECT bin, count(*), round(avg(price), 3) FROM item GROUP BY bin ORDER BY 3 DESC, 1 LIMIT 5;
SELECT count(*) FROM item a JOIN item b ON a.bin = b.bin AND a.price = b.price + 1;
SELECT id, sum(price) OVER (PARTITION BY bin ORDER BY id) FROM item ORDER BY 2 DESC, 1 LIMIT 5;
CREATE VIRTUAL TABLE search USING fts5(name);
INSERT INTO search SELECT name FROM item;
SELECT count(*) FROM search WHERE search MATCH 'lot AND 7';
SELECT json_group_array(json_object('id', id, 'name', name)) FROM item WHERE id < 4;
BEGIN;
DELETE FROM item WHERE id % 2;
ROLLBACK;
INSERT OR IGNORE INTO item SELECT * FROM item;
VACUUM;
PRAGMA integrity_check;
SELECT count(*), total(price) FROM item;
SELECT * FROM absent;
