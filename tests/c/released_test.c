/* Tests that blasbench.h keeps its released types and constants. A program that was written against
 * a released header must still compile, and still work with this library. */
#include "bindings/blasbench.h"
#include "tests/c/support.h"

#define HAS_TYPE(name, type) assert_true(__builtin_types_compatible_p(__typeof__(name), type))

typedef const char *text;
typedef const char *const *words;

static void functions_keep_their_types(void **state)
{
    (void)state;
    HAS_TYPE(blasbench_open, blasbench * (void));
    HAS_TYPE(blasbench_close, void(blasbench *));
    HAS_TYPE(blasbench_error, text(const blasbench *));
    HAS_TYPE(blasbench_state, struct lua_State * (blasbench *));
    HAS_TYPE(luaopen_blasbench, int(struct lua_State *));
    HAS_TYPE(blasbench_run_string, int(blasbench *, text));
    HAS_TYPE(blasbench_run_string_with, int(blasbench *, text, words));
    HAS_TYPE(blasbench_run_file, int(blasbench *, text, words));
    HAS_TYPE(blasbench_run_preset, int(blasbench *, text, words));
    HAS_TYPE(blasbench_cancel, void(blasbench *));
    HAS_TYPE(blasbench_writer, void(int, text, size_t, void *));
    HAS_TYPE(blasbench_on_output, void(blasbench *, blasbench_writer *, void *));
    HAS_TYPE(blasbench_reader, void(const blasbench_row *, void *));
    HAS_TYPE(blasbench_on_row, void(blasbench *, blasbench_reader *, void *));
    HAS_TYPE(blasbench_row_field, text(const blasbench_row *, int));
    HAS_TYPE(blasbench_row_kind, blasbench_kind(const blasbench_row *, text));
    HAS_TYPE(blasbench_row_boolean, int(const blasbench_row *, text));
    HAS_TYPE(blasbench_row_integer, int64_t(const blasbench_row *, text));
    HAS_TYPE(blasbench_row_number, double(const blasbench_row *, text));
    HAS_TYPE(blasbench_row_string, text(const blasbench_row *, text));
    HAS_TYPE(blasbench_lend_memory, int(blasbench *, text, int, text, void *, int64_t));
    HAS_TYPE(blasbench_lend_stream, int(blasbench *, text, int, void *));
    HAS_TYPE(blasbench_take_back, int(blasbench *, text));
    HAS_TYPE(blasbench_function, int(blasbench_call *, void *));
    HAS_TYPE(blasbench_add_impl, int(blasbench *, text, text, int, blasbench_function *, void *));
    HAS_TYPE(blasbench_call_integer, int64_t(blasbench_call *, text));
    HAS_TYPE(blasbench_call_string, text(blasbench_call *, text));
    HAS_TYPE(blasbench_call_pointer, void *(blasbench_call *, text));
    HAS_TYPE(blasbench_call_stream, void *(blasbench_call *));
    HAS_TYPE(blasbench_call_refuse, int(blasbench_call *, text));
}

static void constants_keep_their_values(void **state)
{
    (void)state;
    assert_int_equal(BLASBENCH_ABSENT, 0);
    assert_int_equal(BLASBENCH_BOOLEAN, 1);
    assert_int_equal(BLASBENCH_INTEGER, 2);
    assert_int_equal(BLASBENCH_NUMBER, 3);
    assert_int_equal(BLASBENCH_STRING, 4);
    assert_int_equal(BLASBENCH_CPU, -1);
    assert_int_equal(BLASBENCH_ON_GPU, 1);
    assert_int_equal(BLASBENCH_ON_CPU, 2);
    assert_int_equal(BLASBENCH_BLOCKS, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_keep_their_types),
        cmocka_unit_test(constants_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
