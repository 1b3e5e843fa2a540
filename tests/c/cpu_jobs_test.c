/* Tests that the CPU's faster forms of the jobs agree with the jobs in core/kernels/. A backend
 * runs each job of a real check in both forms. It does so again with one element spoiled. */
#include <stdlib.h>

#include "core/backends/cpu/jobs.h"
#include "tests/c/support.h"

static char case_name[320];
static int launches[BB_JOB_COUNT], faults_found[BB_JOB_COUNT];

static int64_t random_below(int64_t limit)
{
    static uint64_t count;
    return (int64_t)(bb_hash(1, count++) % (uint64_t)limit);
}

/* Sums of floats depend on the order of their terms, in their last digits. */
static bool is_near(double a, double b)
{
    return a == b || fabs(a - b) <= 1e-9 * fabs(b) || (isnan(a) && isnan(b));
}

static void compare_stats(const bb_job *job)
{
    bb_job_stats fast = bb_empty_stats(), items = bb_empty_stats();
    bb_cpu_run_job(job, &fast);
    bb_cpu_run_items(job, &items);
    bool agree = fast.faults == items.faults && fast.first_item == items.first_item &&
                 fast.fault.row == items.fault.row && fast.fault.column == items.fault.column &&
                 fast.nonfinite == items.nonfinite && fast.nonzero == items.nonzero &&
                 fast.unwritten == items.unwritten && fast.digest == items.digest &&
                 fast.largest == items.largest && is_near(fast.worst_ratio, items.worst_ratio) &&
                 is_near(fast.norms.error_squares, items.norms.error_squares) &&
                 is_near(fast.norms.exact_squares, items.norms.exact_squares);
    if (!agree)
        fail_msg("job %d has other statistics in %s", job->kind, case_name);
    faults_found[job->kind] += items.faults > 0;
}

static void compare_with_fault(const bb_job *job, const bb_matrix *matrix, int64_t offset)
{
    bb_bits bits = bb_load(matrix->type, matrix->data, offset);
    bb_store(matrix->type, matrix->data, offset, bb_encode(matrix->type, bb_complex(-3, 0)));
    compare_stats(job);
    bb_store(matrix->type, matrix->data, offset, bits);
}

static void compare_results(const bb_job *job, const bb_matrix *result)
{
    compare_stats(job);
    if (bb_span(result) > 0)
        compare_with_fault(job, result, random_below((int64_t)bb_span(result)));
}

static void compare_memory(const bb_job *job, void *written, size_t bytes)
{
    char *expected = malloc(bytes + 1);
    memset(written, 0x33, bytes);
    bb_cpu_run_items(job, NULL);
    memcpy(expected, written, bytes);
    memset(written, 0x33, bytes);
    bb_cpu_run_job(job, NULL);
    if (memcmp(expected, written, bytes) != 0)
        fail_msg("job %d writes other bits in %s", job->kind, case_name);
    free(expected);
}

static bool launch_both_forms(bb_stream *stream, const bb_job *job, bb_job_stats *stats,
                              bb_error *error)
{
    const bb_storage_job *storage = job->description;
    const bb_matrix *matrix = &storage->operand.matrix;
    const bb_popcount_job *popcount = job->description;
    launches[job->kind]++;
    if (job->kind == BB_JOB_fill) {
        compare_memory(job, (char *)matrix->data + storage->first * bb_type_bits(matrix->type) / 8,
                       bb_elements_bytes(matrix->type, storage->count));
    } else if (job->kind == BB_JOB_inspect && job->count > 0) {
        compare_stats(job);
        compare_with_fault(job, matrix, random_below((int64_t)bb_span(matrix) + 1));
        compare_with_fault(job, matrix, storage->first + random_below(storage->count));
    } else if (job->kind == BB_JOB_pack_signs) {
        size_t words = (size_t)(job->count * popcount->parts);
        compare_memory(job, popcount->left.words, words * sizeof(bb_sign_word));
    } else if (job->kind == BB_JOB_compare_popcount) {
        compare_results(job, &popcount->product.result);
    } else if (job->kind == BB_JOB_compare_sampled) {
        compare_results(job, &((const bb_sampled_job *)job->description)->product.result);
    }
    return bb_cpu_backend.launch(stream, job, stats, error);
}

/* The reference under another name, so that it is checked. */
static bb_impl checked_reference;
static bb_backend backend;

/* Returns false if the routine does not take these keys. */
static bool try_case(const char *routine, const char *type, const char *keys)
{
    bb_snprintf(case_name, sizeof case_name, "%s %s %s", routine, type, keys);
    bb_case test_case = {make_call(routine, type, keys), &checked_reference, true};
    test_case.call.value[BB_KEY_mode] = BB_MODE_UNTIMED;
    test_case.hashes_output = true; /* This also fills the operands with the timed data. */
    bb_measurement found;
    bb_error error;
    if (!measure_one(&test_case, &found, &error) && error.status != BB_UNSUPPORTED)
        fail_msg("%s: %s", case_name, error.message);
    return found.checked;
}

static void check_case(const char *routine, const char *type, const char *keys)
{
    assert_true(try_case(routine, type, keys));
}

static int use_both_forms(void **state)
{
    (void)state;
    checked_reference = bb_reference_impl;
    checked_reference.is_reference = false;
    backend = bb_cpu_backend;
    backend.launch = launch_both_forms;
    test_device()->backend = &backend;
    return 0;
}

static void the_forms_agree_for_every_routine_and_layout(void **state)
{
    (void)state;
    static const char *const layouts[] = {
        "m=37 n=35 nrhs=3 k=3 kl=2 ku=5 batch=2",
        "m=19 n=21 nrhs=3 k=18 kl=0 ku=30 lda=40 ldb=33 ldc=22 incx=-1 incy=3 uplo=U diag=U beta=2",
        "m=5 n=34 nrhs=3 k=0 kl=7 ku=0 lda=41 trans=C transa=T side=R diag=U incy=-1 batch=3",
        "m=20 n=18 nrhs=3 k=40 kl=1 ku=1 transb=C transa=C uplo=U fill=normal",
        "m=17 n=33 nrhs=3 k=33 kl=3 ku=3 trans=T lda=35 ldb=35 alpha=-1",
    };
    int checked = 0;
    for (const bb_entry *entry = bb_entries; entry < bb_entries + BB_ENTRY_COUNT; entry++) {
        const bb_routine *routine = entry->routine;
        for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
            checked += try_case(routine->name, entry->precision->name, layouts[i]);
    }
    assert_true(checked > 4 * BB_ENTRY_COUNT);
    assert_true(faults_found[BB_JOB_inspect] > 1000 && faults_found[BB_JOB_compare_sampled] > 1000);
}

static void the_forms_agree_where_only_a_grid_and_popcounts_are_affordable(void **state)
{
    (void)state;
    check_case("gemm", "f64", "m=150 n=131 k=300");
    check_case("gemm", "bf16", "m=131 n=150 k=600 transa=T ldc=136");
    check_case("gemm", "bf16", "m=70 n=75 k=1303 transb=T"); /* Its classes of terms are uneven. */
    check_case("gemm", "cf32", "m=140 n=150 k=257 transa=C transb=C beta=1+2i");
    check_case("gemmstridedbatched", "f32", "m=70 n=81 k=300 batch=3 stridea=0");
    check_case("her2k", "cf64", "n=150 k=200 alpha=1+2i uplo=U");
    check_case("symm", "f32", "m=300 n=60");
    check_case("trsm", "f64", "m=60 n=300 side=R trans=T");
    check_case("syrkx", "f32", "n=150 k=200 trans=T");
    assert_true(launches[BB_JOB_pack_signs] >= 8 && faults_found[BB_JOB_compare_popcount] >= 4);
}

static void the_forms_agree_on_long_vectors_and_on_the_operands_of_cublaslt(void **state)
{
    (void)state;
    check_case("axpy", "f32", "n=140000");
    check_case("dotc", "cf64", "n=700 incx=-1");
    check_case("gemm", "e4m3", "m=32 n=48 k=64 transa=T ascale=vector bscale=vector");
    check_case("gemm", "f16", "m=24 n=40 k=16 epilogue=relu_aux_bias");
    check_case("gemm", "f32", "m=24 n=40 k=16 batch=2 lda=50 stridea=25");
    check_case("gemm", "f32", "m=24 n=40 k=16 batch=2 ldc=30 stridec=1213");
    check_case("gemm", "f64", "m=24 n=40 k=16 fill=cancelling");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_forms_agree_for_every_routine_and_layout),
        cmocka_unit_test(the_forms_agree_where_only_a_grid_and_popcounts_are_affordable),
        cmocka_unit_test(the_forms_agree_on_long_vectors_and_on_the_operands_of_cublaslt),
    };
    return cmocka_run_group_tests(tests, use_both_forms, close_device);
}
