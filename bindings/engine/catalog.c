/* The core's tables of keys, precisions and routines, as Lua data. */
#include "bindings/objects/objects.h"

static void append(lua_State *L)
{
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static void push_key(lua_State *L, bb_key key)
{
    static const char *const groups[] = {"type",   "flag", "dimension", "step",
                                         "layout", "lt",   "handle",    "method"};
    const bb_key_info *info = &bb_keys[key];
    lua_newtable(L);
    bb_set_string(L, "name", info->name);
    bb_set_string(L, "group", groups[info->group]);
    bb_set_string(L, "help", info->help);
    if (info->default_value != BB_AUTO || info->group == BB_GROUP_HANDLE) {
        bb_push_key(L, key, info->default_value);
        lua_setfield(L, -2, "default");
    }
    if (!info->choices)
        return;
    lua_newtable(L);
    for (const bb_choice *choice = info->choices; choice->name; choice++) {
        lua_pushstring(L, choice->name);
        append(L);
    }
    lua_setfield(L, -2, "choices");
}

static void push_precision(lua_State *L, const bb_precision *precision)
{
    lua_newtable(L);
    bb_set_string(L, "name", precision->name);
    bb_set_string(L, "code", precision->code);
    bb_set_string(L, "letter", precision->letter);
    bb_set_string(L, "input", bb_type_name(precision->input));
    bb_set_string(L, "c", bb_type_name(precision->c));
    bb_set_string(L, "out", bb_type_name(precision->out));
    bb_set_string(L, "compute", bb_choice_name(BB_KEY_compute, precision->compute));
    if (precision->scale)
        bb_set_string(L, "scale", bb_choice_name(BB_KEY_ascale, precision->scale));
}

static void push_arguments(lua_State *L, const bb_routine *routine)
{
    static const char *const kinds[] = {"key", "scalar", "in", "inout", "out"};
    static const char *const places[] = {NULL, "pointer_mode", "host"};
    static const int64_t zeros[BB_KEY_COUNT];
    bb_matrix operand[BB_SLOT_COUNT] = {0};
    routine->shape(zeros, operand);
    lua_newtable(L);
    for (const bb_argument *argument = routine->arguments; argument->name; argument++) {
        lua_newtable(L);
        bb_set_string(L, "name", argument->name);
        bb_set_string(L, "kind", kinds[argument->kind]);
        bb_set_string(L, "shape", argument->shape);
        bb_set_string(L, "array",
                      argument->is & BB_IS_POINTER_ARRAY ? "members"
                      : argument->is & BB_IS_GROUPED     ? "groups"
                                                         : NULL);
        lua_pushboolean(L, argument->type == BB_CLASS_R || argument->type == BB_CLASS_S);
        lua_setfield(L, -2, "real");
        if (argument->kind != BB_ARG_KEY)
            bb_set_string(L, "place",
                          places[argument->kind == BB_ARG_SCALAR ? BB_BY_POINTER_MODE
                                                                 : operand[argument->id].place]);
        append(L);
    }
}

static void push_entries(lua_State *L, const bb_routine *routine)
{
    lua_newtable(L);
    for (const bb_entry *entry = NULL; (entry = bb_next_entry(routine, entry));) {
        lua_newtable(L);
        bb_set_string(L, "name", entry->name);
        bb_set_string(L, "symbol", entry->symbol);
        bb_set_string(L, "type", entry->typed ? NULL : entry->precision->name);
        bb_set_string(L, "default_type", entry->precision->name);
        bb_set_string(L, "symbol_64", entry->symbol_64);
        append(L);
    }
}

/* The keys that mean something for the routine, as a set. */
static void push_key_set(lua_State *L, const bb_routine *routine)
{
    lua_newtable(L);
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        lua_pushboolean(L, bb_routine_has_key(routine, (bb_key)key));
        lua_setfield(L, -2, bb_keys[key].name);
    }
    for (int slot = BB_SLOT_alpha; slot < BB_NUMBERS; slot++) {
        if (slot > BB_SLOT_beta && slot < BB_SLOT_c)
            continue;
        lua_pushboolean(L, bb_routine_takes_number(routine, (bb_slot)slot));
        lua_setfield(L, -2, bb_slot_names[slot]);
    }
}

static void push_routine(lua_State *L, const bb_routine *routine)
{
    lua_newtable(L);
    bb_set_string(L, "name", routine->name);
    bb_set_count(L, "level", routine->level);
    bb_set_string(L, "formula", routine->formula);
    bb_set_string(L, "multiplications", routine->multiplications);
    bb_set_string(L, "additions", routine->additions);
    if (bb_routine_has_band(routine))
        bb_set_count(L, "band_width", BB_BAND_WIDTH);
    push_arguments(L, routine);
    lua_setfield(L, -2, "arguments");
    push_entries(L, routine);
    lua_setfield(L, -2, "entries");
    push_key_set(L, routine);
    lua_setfield(L, -2, "has");
}

void bb_open_catalog(lua_State *L)
{
    lua_newtable(L);
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        push_key(L, (bb_key)key);
        append(L);
    }
    lua_setfield(L, -2, "keys");
    bb_set_count(L, "most_ranks", BB_MAX_RANKS);
    lua_newtable(L);
    for (const bb_precision *precision = bb_precisions; precision->name; precision++) {
        push_precision(L, precision);
        append(L);
    }
    lua_setfield(L, -2, "precisions");
    lua_newtable(L);
    for (int id = 0; id < BB_ROUTINE_COUNT; id++) {
        push_routine(L, &bb_routines[id]);
        append(L);
    }
    lua_setfield(L, -2, "routines");
    push_routine(L, &bb_custom_kernel_routine);
    lua_setfield(L, -2, "free_routine");
}
