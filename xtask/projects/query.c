/* Fills an SQLite table with as many rows as the argument says, and prints what some queries find. */
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

static int print_row(void *unused, int count, char **values, char **names) {
    (void)unused;
    for (int i = 0; i < count; i++)
        printf("%s=%s%c", names[i], values[i] ? values[i] : "NULL", i + 1 < count ? ' ' : '\n');
    return 0;
}

int main(int argc, char **argv) {
    sqlite3 *database;
    char *problem = NULL;
    char *script = sqlite3_mprintf(
        "CREATE TABLE sale(id INTEGER PRIMARY KEY, shop INTEGER, item TEXT, price REAL);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
        "  INSERT INTO sale SELECT i, i * 7919 %% 97, 'item-' || (i * 31 %% 1009), i %% 500 / 4.0 FROM n;"
        "CREATE INDEX by_item ON sale(item, shop);"
        "SELECT shop, count(*), sum(price) FROM sale GROUP BY shop ORDER BY 3 DESC, 1 LIMIT 3;"
        "SELECT count(*), max(a.item) FROM sale a JOIN sale b ON b.item = a.item AND b.shop = a.shop WHERE a.id < b.id;"
        "UPDATE sale SET price = price * 1.5 WHERE item LIKE '%%7%%';"
        "DELETE FROM sale WHERE id %% 3 = 0;"
        "SELECT count(DISTINCT item), round(avg(price), 4) FROM sale;",
        argc > 1 ? atoi(argv[1]) : 10);
    if (sqlite3_open(":memory:", &database) != SQLITE_OK || sqlite3_exec(database, script, print_row, NULL, &problem)) {
        fprintf(stderr, "%s\n", problem ? problem : "cannot open the database");
        return 1;
    }
    sqlite3_free(script);
    return sqlite3_close(database);
}
