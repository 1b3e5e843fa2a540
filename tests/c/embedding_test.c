/* blasbench.h, as a host uses it. */
#include <lauxlib.h>
#include <lualib.h>

#include "bindings/blasbench.h"
#include "tests/c/support.h"

#define RUN "require 'blasbench'.run { device = 'cpu', "

static int open_interpreter(void **state)
{
    *state = blasbench_open();
    return *state ? 0 : -1;
}

static int close_interpreter(void **state)
{
    blasbench_close(*state);
    return 0;
}

static void a_right_case_returns_0(void **state)
{
    assert_int_equal(blasbench_run_string(*state, RUN "routine = 'sgemm', size = 32 }"), 0);
    assert_string_equal(blasbench_error(*state), "");
}

static void an_error_has_its_line_and_leaves_the_interpreter_usable(void **state)
{
    assert_int_equal(blasbench_run_string(*state, "kept = 7\n" RUN "routine = 'sgemm', m = -1 }"),
                     2);
    assert_contains(blasbench_error(*state), "(string):2: sgemm: m must be");
    assert_int_equal(blasbench_run_string(*state, "assert(kept == 7)"), 0);
}

static void a_case_that_cannot_run_returns_3_once(void **state)
{
    assert_int_equal(blasbench_run_string(*state, RUN "routine = 'hgemm', size = 32 }"), 3);
    assert_contains(blasbench_error(*state), "no case could run");
    assert_int_equal(blasbench_run_string(*state, ""), 0);
}

static void os_exit_ends_the_script_and_not_the_host(void **state)
{
    assert_int_equal(blasbench_run_string(*state, "while true do pcall(os.exit, 7) end"), 7);
    assert_int_equal(blasbench_run_string(*state, "coroutine.wrap(os.exit)(true) error 'on'"), 0);
    assert_int_equal(blasbench_run_string(*state, "for i = 1, 100 do end"), 0);
}

static void objects_left_open_are_freed_in_any_order(void **state)
{
    assert_int_equal(blasbench_run_string(*state, "d = require 'blasbench'.device 'cpu'\n"
                                                  "v = d:buffer('f32', 9):view(1)\n"
                                                  "h = d:handle { stream = d:stream() }\n"
                                                  "d:close() collectgarbage()\n"
                                                  "h:sscal(8, 2, v, 1)"),
                     0);
}

static void a_host_can_bring_its_own_state(void **state)
{
    (void)state;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_requiref(L, "blasbench", luaopen_blasbench, 0);
    assert_int_equal(luaL_dostring(L, "return " RUN "routine = 'daxpy', n = 9 }.status"), 0);
    assert_string_equal(lua_tostring(L, -1), "ok");
    lua_close(L);
}

#define WITH_INTERPRETER(test)                                                                     \
    cmocka_unit_test_setup_teardown(test, open_interpreter, close_interpreter)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_INTERPRETER(a_right_case_returns_0),
        WITH_INTERPRETER(an_error_has_its_line_and_leaves_the_interpreter_usable),
        WITH_INTERPRETER(a_case_that_cannot_run_returns_3_once),
        WITH_INTERPRETER(os_exit_ends_the_script_and_not_the_host),
        WITH_INTERPRETER(objects_left_open_are_freed_in_any_order),
        cmocka_unit_test(a_host_can_bring_its_own_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
