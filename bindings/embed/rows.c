/* Passes rows to the application. A row is first copied out of its Lua table, so that reading a
 * field cannot raise a Lua error. */
#include <stdlib.h>

#include "bindings/embed/interpreter.h"

typedef struct {
    const char *name, *string;
    blasbench_kind kind;
    int64_t integer;
    double number;
} field;

struct blasbench_row {
    size_t count;
    field fields[]; /* Sorted by name. */
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const field *)a)->name, ((const field *)b)->name);
}

/* Reads the name and the value that lua_next has just pushed. */
static field read_field(lua_State *L)
{
    field result = {lua_tostring(L, -2), .number = NAN};
    if (lua_isboolean(L, -1)) {
        result.kind = BLASBENCH_BOOLEAN;
        result.integer = lua_toboolean(L, -1);
    } else if (lua_type(L, -1) == LUA_TNUMBER) {
        result.kind = lua_isinteger(L, -1) ? BLASBENCH_INTEGER : BLASBENCH_NUMBER;
        result.integer = lua_tointeger(L, -1);
        result.number = lua_tonumber(L, -1);
    } else if (lua_type(L, -1) == LUA_TSTRING) {
        result.kind = BLASBENCH_STRING;
        result.string = lua_tostring(L, -1);
    }
    return result;
}

static int deliver(lua_State *L)
{
    const blasbench *bb = bb_script_state_of(L)->owner;
    size_t capacity = 0;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
        capacity++;
    blasbench_row *row = lua_newuserdatauv(L, sizeof *row + capacity * sizeof(field), 0);
    row->count = 0;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
        if (lua_type(L, -2) == LUA_TSTRING && row->count < capacity)
            row->fields[row->count++] = read_field(L);
    qsort(row->fields, row->count, sizeof(field), compare_names);
    bb->reader(row, bb->reader_user);
    return 0;
}

void blasbench_on_row(blasbench *bb, blasbench_reader *reader, void *user)
{
    bb->reader = reader;
    bb->reader_user = user;
    bb->state->deliver = reader ? deliver : NULL;
}

static field find_field(const blasbench_row *row, const char *name)
{
    field wanted = {name, .number = NAN};
    const field *found = bsearch(&wanted, row->fields, row->count, sizeof wanted, compare_names);
    return found ? *found : wanted;
}

const char *blasbench_row_field(const blasbench_row *row, int index)
{
    return index >= 0 && (size_t)index < row->count ? row->fields[index].name : NULL;
}

blasbench_kind blasbench_row_kind(const blasbench_row *row, const char *name)
{
    return find_field(row, name).kind;
}

int blasbench_row_boolean(const blasbench_row *row, const char *name)
{
    field found = find_field(row, name);
    return found.kind == BLASBENCH_BOOLEAN && found.integer;
}

int64_t blasbench_row_integer(const blasbench_row *row, const char *name)
{
    field found = find_field(row, name);
    return found.kind == BLASBENCH_INTEGER ? found.integer : 0;
}

double blasbench_row_number(const blasbench_row *row, const char *name)
{
    return find_field(row, name).number;
}

const char *blasbench_row_string(const blasbench_row *row, const char *name)
{
    return find_field(row, name).string;
}
