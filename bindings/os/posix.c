/* What the Lua library needs of the process and Lua does not offer. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/blasbench.h"
#include "bindings/objects/objects.h"

static int core_now(lua_State *L)
{
    lua_pushnumber(L, bb_now());
    return 1;
}

static int core_stderr_is_terminal(lua_State *L)
{
    lua_pushboolean(L, !bb_script_state_of(L)->redirected && isatty(STDERR_FILENO));
    return 1;
}

static int core_stdin_is_terminal(lua_State *L)
{
    lua_pushboolean(L, isatty(STDIN_FILENO));
    return 1;
}

static int core_is_redirected(lua_State *L)
{
    lua_pushboolean(L, bb_script_state_of(L)->redirected);
    return 1;
}

static int core_host_name(lua_State *L)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    lua_pushstring(L, name);
    return 1;
}

static int core_environment(lua_State *L)
{
    lua_newtable(L);
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals)
            continue;
        lua_pushlstring(L, *entry, (size_t)(equals - *entry));
        lua_pushstring(L, equals + 1);
        lua_rawset(L, -3);
    }
    return 1;
}

/* The size of a file in bytes, or nil if there is none. */
static int core_file_size(lua_State *L)
{
    struct stat status;
    if (stat(luaL_checkstring(L, 1), &status) != 0)
        return 0;
    lua_pushinteger(L, status.st_size);
    return 1;
}

static int core_writable(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    return luaL_fileresult(L, access(path, W_OK) == 0, path);
}

static int core_truncate(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    return luaL_fileresult(L, truncate(path, luaL_checkinteger(L, 2)) == 0, path);
}

/* Whether no other process has locked an open file. Where locks do not work, none has. */
static int core_lock(lua_State *L)
{
    const luaL_Stream *file = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    luaL_argcheck(L, file->closef, 1, "the file is closed");
    fcntl(fileno(file->f), F_SETFD, FD_CLOEXEC);
    lua_pushboolean(L, flock(fileno(file->f), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
    return 1;
}

static int core_own_path(lua_State *L)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    return length > 0 && lua_pushlstring(L, path, (size_t)length);
}

/* make_folder(start) makes one whose path starts so, and returns the whole of it from the root. */
static int core_make_folder(lua_State *L)
{
    char name[PATH_MAX], whole[PATH_MAX];
    bb_snprintf(name, sizeof name, "%sXXXXXX", luaL_checkstring(L, 1));
    if (!mkdtemp(name) || !realpath(name, whole))
        return luaL_fileresult(L, false, name);
    lua_pushstring(L, whole);
    return 1;
}

/* The names in a folder, each ended by a slash. */
static int core_list_folder(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return luaL_fileresult(L, false, path);
    luaL_Buffer names;
    luaL_buffinit(L, &names);
    for (int i = 0; i < count; i++) {
        luaL_addstring(&names, entries[i]->d_name);
        luaL_addchar(&names, '/');
        free(entries[i]);
    }
    free((void *)entries);
    luaL_pushresult(&names);
    return 1;
}

/* number_text(x) has digits enough to read x back; number_text(x, n) has n after the point. */
static int core_number_text(lua_State *L)
{
    char text[400];
    double value = luaL_checknumber(L, 1);
    if (lua_isnoneornil(L, 2))
        bb_snprintf(text, sizeof text, "%s", bb_value_text(L, 1).text);
    else
        bb_snprintf(text, sizeof text, "%.*f", (int)bb_check_integer(L, 2, NULL, "places", 0, 20),
                    value);
    lua_pushstring(L, text);
    return 1;
}

static int core_bytes_text(lua_State *L)
{
    lua_pushstring(L, bb_bytes_text(luaL_checknumber(L, 1)).text);
    return 1;
}

static int core_complex(lua_State *L)
{
    bb_push_number(L, bb_complex(luaL_checknumber(L, 1), luaL_optnumber(L, 2, 0)), true, false);
    return 1;
}

static int core_parts(lua_State *L)
{
    bb_number value;
    bb_error error;
    if (!bb_read_number(L, 1, "the value", &value, &error))
        bb_raise(L, "parts", &error);
    lua_pushnumber(L, value.re);
    lua_pushnumber(L, value.im);
    return 2;
}

static int raise_as(lua_State *L, bb_status status)
{
    bb_raise_text(L, NULL, status, luaL_checkstring(L, 1));
}

static int core_refuse(lua_State *L)
{
    return raise_as(L, BB_INVALID);
}

static int core_fail(lua_State *L)
{
    return raise_as(L, BB_FAILED);
}

static int core_is_failure(lua_State *L)
{
    lua_pushboolean(L, bb_is_failure(L, luaL_checkstring(L, 1)));
    return 1;
}

static int core_deliver(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_CFunction deliver = bb_script_state_of(L)->deliver;
    return deliver ? deliver(L) : 0;
}

/* recover(work) is pcall with one result, which also ends a cancellation of the line. */
static int core_recover(lua_State *L)
{
    bb_script_state *host = bb_script_state_of(L);
    lua_settop(L, 1);
    bool ok = lua_pcall(L, 0, 1, 0) == LUA_OK;
    int line = BB_CANCEL_LINE;
    if (atomic_compare_exchange_strong(&host->cancel, &line, 0)) {
        host->cancelled_at = 0;
        ok = false;
        lua_pushliteral(L, "\ninterrupted");
    }
    lua_pushboolean(L, ok);
    lua_insert(L, -2);
    return 2;
}

int bb_stop(lua_State *L)
{
    int status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    bb_script_state *host = bb_script_state_of(L);
    if (host->owner) {
        host->stopping = true;
        host->stop_status = status;
        lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
        lua_sethook(lua_tothread(L, -1), bb_unwind, LUA_MASKCOUNT, 1);
        lua_sethook(L, bb_unwind, LUA_MASKCOUNT, 1);
    }
    return luaL_error(L, "stopped");
}

void bb_open_posix(lua_State *L)
{
    static const luaL_Reg functions[] = {{"now", core_now},
                                         {"stderr_is_terminal", core_stderr_is_terminal},
                                         {"stdin_is_terminal", core_stdin_is_terminal},
                                         {"is_redirected", core_is_redirected},
                                         {"deliver", core_deliver},
                                         {"recover", core_recover},
                                         {"host_name", core_host_name},
                                         {"environment", core_environment},
                                         {"file_size", core_file_size},
                                         {"writable", core_writable},
                                         {"truncate", core_truncate},
                                         {"lock", core_lock},
                                         {"own_path", core_own_path},
                                         {"make_folder", core_make_folder},
                                         {"list_folder", core_list_folder},
                                         {"number_text", core_number_text},
                                         {"bytes_text", core_bytes_text},
                                         {"complex", core_complex},
                                         {"parts", core_parts},
                                         {"refuse", core_refuse},
                                         {"fail", core_fail},
                                         {"is_failure", core_is_failure},
                                         {"stop", bb_stop},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
    bb_set_string(L, "version", BLASBENCH_VERSION);
    if (bb_cuda_toolkit) {
        lua_pushfstring(L, "%d.%d", bb_cuda_toolkit / 1000, bb_cuda_toolkit % 1000 / 10);
        lua_setfield(L, -2, "toolkit");
    }
}
