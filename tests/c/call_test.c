/* What follows from a call's arguments alone. Expected values are worked by hand. */
#include "core/cuda/rules.h"
#include "core/tolerance.h"
#include "tests/c/support.h"

static void counts_are_those_worked_by_hand(void **state)
{
    (void)state;
    static const struct {
        const char *routine, *type, *keys;
        double flops, bytes;
    } known[] = {
        {"gemm", "s", "m=2 n=3 k=5", 60, 4 * (10 + 15 + 6)},
        {"gemm", "s", "m=2 n=3 k=5 beta=1 lda=9", 60, 4 * (10 + 15 + 12)},
        {"gemm", "z", "m=2 n=3 k=5", 240, 16 * (10 + 15 + 6)},
        {"gemm", "qqssq", "m=2 n=3 k=5 beta=1", 60, 10 + 15 + 12 + 6},
        {"gemm", "s", "m=2 n=3 k=5 alpha=0 beta=2", 0, 4 * 12},
        {"gemm", "s", "m=2 n=3 k=0 beta=1", 0, 0},
        {"gemm", "s", "m=2097152 n=2097152 k=2097152", 0x1p64, 12 * 0x1p42},
        {"gemv", "d", "m=2 n=3 trans=T", 12, 8 * (6 + 2 + 3)},
        {"trsm", "s", "m=2 n=3", 12, 4 * (3 + 12)},
        {"trsm", "s", "m=2 n=3 side=R diag=U", 18, 4 * (3 + 12)},
        {"trsm", "c", "m=2 n=3", 6 * 9 + 2 * 3, 8 * (3 + 12)},
        {"trsm", "c", "m=2 n=3 side=R", 6 * 12 + 2 * 6, 8 * (6 + 12)},
        {"axpy", "c", "n=3 incx=-4", 24, 8 * 9},
        {"scal", "s", "n=3 alpha=2", 3, 4 * 6},
        {"scal", "s", "n=3", 0, 0},
        {"iamax", "z", "n=3", 6, 16 * 3},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        bb_call call = make_call(known[i].routine, known[i].type, known[i].keys);
        if (bb_call_flops(&call) != known[i].flops || bb_call_bytes(&call) != known[i].bytes)
            fail_msg("%s %s: %g flops, %g bytes", known[i].routine, known[i].keys,
                     bb_call_flops(&call), bb_call_bytes(&call));
    }
}

static void the_64_bit_interface_is_chosen_when_a_size_needs_it(void **state)
{
    (void)state;
    assert_false(make_call("axpy", "s", "n=2147483647").wide);
    assert_true(make_call("axpy", "s", "n=2147483649").wide);
    assert_true(make_call("axpy", "s", "n=1073741825 incy=-2").wide);
    assert_true(make_call("gemm", "s", "m=1 n=1 k=1 ldb=2147483648").wide);
    assert_false(make_call("gemm", "bf16", "m=46341 n=46341 k=16").wide);
}

static void assert_refusal(const char *type, const char *keys, const char *capability,
                           const char *rule)
{
    bb_call call = make_call("gemm", type, keys);
    bb_error error;
    bb_explain_refusal(&call, "cublasLtMatmul", capability, BB_KEY_COUNT, &error);
    assert_int_equal(error.status, BB_UNSUPPORTED);
    assert_contains(error.message, rule);
}

static void a_refusal_names_the_rule(void **state)
{
    (void)state;
    assert_refusal("e4m3", "m=64 n=64 k=64", "9.0",
                   "e4m3 needs transa=T and transb=N on compute capability 9.0 (got N, N)");
    assert_refusal("e4m3", "m=63 n=64 k=64 transa=T", "9.0", "m to be a multiple of 8 (got 63)");
    assert_refusal("e4m3", "m=64 n=64 k=64 transa=T", "8.0", "8.9 or later");
    assert_refusal("e5m2", "m=64 n=64 k=64 transa=T", "9.0", "only one of the two factors");
    assert_refusal("i8", "m=64 n=64 k=63 transa=T", "9.0", "k to be a multiple of 4");
    assert_refusal("i32", "m=64 n=64 k=64", "15.0",
                   "no algorithm for these arguments with atype=i32");
}

static void exact_sums_stay_within_the_narrowest_type(void **state)
{
    (void)state;
    static const struct {
        const char *type;
        int64_t range;
    } known[] = {{"bf16", 256}, {"hhh", 2048}, {"bisb_imma", 127}, {"qqssq", 16}, {"hss", 1 << 24}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        bb_call call = make_call("gemm", known[i].type, "m=1 n=1 k=1");
        assert_int_equal(bb_exact_terms(&call) + 2, known[i].range);
    }
}

static void tolerances_are_those_of_the_manual(void **state)
{
    (void)state;
    static const struct {
        const char *type, *keys;
        int64_t splits;
        double growth;
    } known[] = {
        {"f32", "", 0, 64 * 0x1p-24},
        {"f64", "", 9, 64 * 0x1p-53},
        {"hss", "", 9, 520 * 0x1p-24},
        {"tf32", "", 0, 520 * 0x1p-24 + 3 * 0x1p-11},
        {"bf16", "", 4, 520 * 0x1p-24 + 4 * 0x1p-8},
        {"hhh", "", 0, 64 * 0x1p-11},
        {"e4m3", "fast_accum=true", 0, 80 * 0x1p-13},
        {"i8", "", 0, 0},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        char keys[64];
        bb_print(keys, sizeof keys, "m=1 n=1 k=1022 %s", known[i].keys);
        bb_call call = make_call("gemm", known[i].type, keys);
        bb_prepared prepared = {.splits = known[i].splits};
        assert_true(bb_tolerance_of(&call, &prepared, 1022).growth == known[i].growth);
    }
}

static void the_grid_meets_every_tile_and_both_edges(void **state)
{
    (void)state;
    for (int64_t extent = 1; extent < 300; extent++) {
        uint32_t tiles = 0;
        int64_t lines = bb_grid_lines(extent, 32);
        for (int64_t line = 0; line < lines; line++)
            tiles |= 1U << bb_grid_line(line, extent, 32) / 32;
        assert_int_equal(tiles, (1U << bb_divide_up(extent, 32)) - 1);
        assert_int_equal(bb_grid_line(0, extent, 32), 0);
        assert_int_equal(bb_grid_line(lines - 1, extent, 32), extent - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_those_worked_by_hand),
        cmocka_unit_test(the_64_bit_interface_is_chosen_when_a_size_needs_it),
        cmocka_unit_test(a_refusal_names_the_rule),
        cmocka_unit_test(exact_sums_stay_within_the_narrowest_type),
        cmocka_unit_test(tolerances_are_those_of_the_manual),
        cmocka_unit_test(the_grid_meets_every_tile_and_both_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
