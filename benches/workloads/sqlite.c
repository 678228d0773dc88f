// Fills a database in memory, queries and changes it, and has it check itself.
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

enum { ROWS_PER_STEP = 5000 };

static const char *const schema =
    "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, region INT);"
    "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT REFERENCES customer, amount REAL, note TEXT);"
    "CREATE TABLE log(sale INT, amount REAL);"
    "CREATE TRIGGER logged AFTER DELETE ON sale BEGIN INSERT INTO log VALUES(old.id, old.amount); END;"
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
    "  INSERT INTO customer SELECT i, printf('c%05d', i * 7919 % 10007), i % 7 FROM n;";

static const char *const queries =
    "CREATE INDEX by_customer ON sale(customer, amount);"
    "SELECT region, count(*), sum(amount), max(note) FROM sale JOIN customer c ON c.id = customer GROUP BY 1;"
    "SELECT count(DISTINCT substr(note, 1, 4)) FROM sale WHERE note LIKE '%a%' OR note GLOB '*[0-3]';"
    "SELECT sum(place * id % 1000) FROM"
    "  (SELECT id, rank() OVER (PARTITION BY customer ORDER BY amount DESC) AS place FROM sale);"
    "SELECT sum(json_extract(json_object('a', json_array(id, amount)), '$.a[1]')) FROM sale WHERE id % 5 = 0;"
    "SELECT max(date('2000-01-01', '+' || customer || ' days')) FROM sale WHERE id % 10 = 0;"
    "BEGIN; UPDATE sale SET amount = amount * 2 WHERE id % 2 = 0; ROLLBACK;"
    "UPDATE sale SET note = upper(note) || 'x' WHERE id % 3 = 0;"
    "DELETE FROM sale WHERE customer IN (SELECT id FROM customer WHERE region = 3);"
    "SELECT count(*), avg(amount) FROM log;"
    "SELECT id, note FROM sale ORDER BY note, id LIMIT 3;"
    "VACUUM; PRAGMA integrity_check;";

static int print_row(void *unused, int columns, char **values, char **names) {
  for (int column = 0; column < columns; column++)
    printf("%s%c", values[column] ? values[column] : "NULL", column + 1 < columns ? '|' : '\n');
  return 0;
}

static void require(int holds, sqlite3 *database) {
  if (!holds) {
    fprintf(stderr, "%s\n", sqlite3_errmsg(database));
    exit(1);
  }
}

static void execute(sqlite3 *database, const char *sql) {
  require(sqlite3_exec(database, sql, print_row, NULL, NULL) == SQLITE_OK, database);
}

static void insert_sales(sqlite3 *database, int rows) {
  sqlite3_stmt *insert;
  const char *sql = "INSERT INTO sale VALUES(NULL, ?, ?, printf('%x', ?))";
  require(sqlite3_prepare_v2(database, sql, -1, &insert, NULL) == SQLITE_OK, database);
  for (unsigned long state = 1; rows-- > 0;) {
    state = state * 6364136223846793005 + 1442695040888963407;
    sqlite3_bind_int(insert, 1, (state >> 33) % 1000);
    sqlite3_bind_double(insert, 2, (state >> 44) / 100.0);
    sqlite3_bind_int64(insert, 3, state >> 20);
    require(sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK, database);
  }
  sqlite3_finalize(insert);
}

int main(int argc, char **argv) {
  sqlite3 *database;
  int status = sqlite3_open(":memory:", &database);
  require(status == SQLITE_OK, database);
  execute(database, schema);
  execute(database, "BEGIN");
  insert_sales(database, ROWS_PER_STEP * (argc > 1 ? atoi(argv[1]) : 1));
  execute(database, "COMMIT");
  execute(database, queries);
  sqlite3_close(database);
  puts("done");
}
