/* Tests that the check finds planted faults in a grouped GEMM whose groups differ in size. The
 * faulty implementation wraps the device's own library, or on the CPU the reference. */
#include "core/call/grouped_args.h"
#include "tests/c/support.h"

static struct {
    /* The library gets this value for a key of one group. */
    bb_key key;
    int64_t group, value;
    bool swaps_weights; /* The first two groups exchange their A. */
} planted;

static bb_prepared inner;

static void swap_first_pointers(bb_stream *stream, void *array)
{
    void *pointers[2];
    bb_error error;
    assert_true(bb_stream_copy(stream, (void *)pointers, array, sizeof pointers, NULL, &error));
    void *swapped[2] = {pointers[1], pointers[0]};
    assert_true(bb_stream_copy(stream, array, (void *)swapped, sizeof swapped, NULL, &error));
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    if (planted.key) {
        ((int64_t *)bb_grouped_args_keys(call->groups, planted.key, true))[planted.group] =
            planted.value;
        ((int32_t *)bb_grouped_args_keys(call->groups, planted.key, false))[planted.group] =
            (int32_t)planted.value;
    }
    if (planted.swaps_weights)
        swap_first_pointers(prepared->handle->stream, call->data[BB_SLOT_A]);
    return inner.impl->run(&inner, call, error);
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    return prepare_inner(prepared, &inner, call, error);
}

static void release(bb_prepared *prepared)
{
    (void)prepared;
    bb_impl_release(&inner);
}

static const bb_impl faulty = {"faulty", false, prepare, run, release};

/* The case must be wrong, with `reason` in its message, or ok if `reason` is NULL. */
static void expect(const char *keys, const char *m, const char *n, const char *k,
                   const char *reason)
{
    char all[256];
    bb_snprintf(all, sizeof all, "mode=counted warmup=0 repeats=2 %s", keys);
    bb_case wrapped = {make_call("gemmgroupedbatched", "f32", all), &faulty, true};
    wrapped.call.group_sizes[0] = m;
    wrapped.call.group_sizes[1] = n;
    wrapped.call.group_sizes[2] = k;
    bb_measurement found;
    bb_error error = {0};
    if (!measure_one(&wrapped, &found, &error) && !reason)
        fail_msg("%s: %s", keys, error.message);
    if (reason) {
        assert_int_equal(error.status, BB_WRONG);
        assert_contains(error.message, reason);
    }
    assert_true(found.checked);
}

static void uneven_and_empty_groups_are_right_in_every_layout(void **state)
{
    (void)state;
    planted = (__typeof__(planted)){0};
    static const char *const layouts[] = {"", "transa=T beta=0.5 group_size=3",
                                          "transb=T beta=1 lda=41 ldc=50", "group_size=0"};
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        char keys[128];
        bb_snprintf(keys, sizeof keys, "m=40 n=17 k=9 group_count=4 %s", layouts[i]);
        expect(keys, NULL, "3/0/17/0", NULL, NULL);
        expect(keys, "0/40/1/7", "3/5/17/1", "9/2/0/4", NULL);
    }
    expect("m=4 n=0 k=9 group_count=2", NULL, "0/0", NULL, NULL);
    expect("m=64 n=2048 k=0 group_count=3", NULL, "3/2048/7", NULL, NULL);
    expect("m=0 n=64 k=4096 group_count=3", "0/0/0", NULL, NULL, NULL);
}

static void a_large_group_is_compared_in_every_element(void **state)
{
    (void)state;
    planted = (__typeof__(planted)){0};
    expect("m=170 n=160 k=170 group_count=3", NULL, "2/160/0", NULL, NULL);
    planted = (__typeof__(planted)){BB_KEY_k, 1, 169};
    expect("m=170 n=160 k=170 group_count=3", NULL, "2/160/0", NULL, "in group 2");
}

static void a_group_that_gets_other_sizes_is_wrong(void **state)
{
    (void)state;
    static const char keys[] = "m=8 n=17 k=9 group_count=3";
    planted = (__typeof__(planted)){BB_KEY_n, 0, 2};
    expect(keys, NULL, "3/0/17", NULL, "C(1, 3, 1) is nan");
    planted = (__typeof__(planted)){BB_KEY_n, 1, 1};
    expect(keys, NULL, "3/0/17", NULL, "of C was written, in group 2");
    planted = (__typeof__(planted)){BB_KEY_m, 2, 6};
    expect(keys, "8/1/5", "17/2/3", NULL, "padding in C was written, at offset 5, in group 3");
    planted = (__typeof__(planted)){BB_KEY_k, 1, 9};
    expect("m=8 n=17 k=9 group_count=2", NULL, NULL, "9/4", "in group 2");
}

static void each_group_has_its_own_data(void **state)
{
    (void)state;
    planted = (__typeof__(planted)){.swaps_weights = true};
    expect("m=8 n=5 k=9 group_count=2", NULL, "5/5", NULL, "in group 1");
}

int main(int argc, char **argv)
{
    choose_device(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uneven_and_empty_groups_are_right_in_every_layout),
        cmocka_unit_test(a_large_group_is_compared_in_every_element),
        cmocka_unit_test(a_group_that_gets_other_sizes_is_wrong),
        cmocka_unit_test(each_group_has_its_own_data),
    };
    return cmocka_run_group_tests(tests, NULL, close_device);
}
