/* Tests timing on a simulated GPU. It is the CPU device with made-up telemetry, and with a clock
 * that advances only when work runs. Each call is a real saxpy, and takes as long as the test
 * says. */
#include <stdlib.h>

#include "core/timing/cooldown.h"
#include "core/timing/event_resolution.h"
#include "core/timing/statistics.h"
#include "tests/c/support.h"

enum { CACHE_BYTES = 1 << 16, MAX_ADDRESSES = 256 };

static struct {
    double now, events[BB_EVENTS];
    double (*cost)(int candidate); /* Returns the seconds that a call takes. */
    int64_t calls;
    bool timed; /* A start event has been recorded, and its stop event has not. */

    /* The numbers of readings that will still report the power cap, or a low clock. Calls are 25%
     * slower until both are 0. */
    int capped_readings, low_clocks;

    int last_candidate, switches;
    double wall_of_last_call;
    int64_t shuffles, shuffles_while_timed, delays;
    bool writes_nan; /* Candidate 1 writes a NaN in its timed calls. */

    /* A model of the cache. `traffic` counts the bytes that have gone through it. `used_at` has
     * that count at the last use of each copy of x, whose address is in `address`. */
    double traffic, used_at[MAX_ADDRESSES];
    const void *address[MAX_ADDRESSES];
    int64_t warm_calls, flushes_while_timed, bytes_copied_while_timed;
} gpu;

static bb_backend backend;
static bb_harness *harness;
static bb_device *device;
static const bb_impl candidates[2];

static bool event_record(bb_stream *stream, int index, bb_error *error)
{
    (void)stream, (void)error;
    gpu.events[index] = gpu.now;
    gpu.timed = index % 2 == 0;
    return true;
}

static bool event_elapsed(bb_stream *stream, int from, int to, double *seconds, bb_error *error)
{
    (void)stream, (void)error;
    *seconds = gpu.events[to] - gpu.events[from];
    return true;
}

static bool sample_clock(bb_stream *stream, int index, bb_error *error)
{
    (void)stream, (void)index, (void)error;
    return true;
}

static double clock_mhz(bb_stream *stream, int from, int to)
{
    (void)stream, (void)from, (void)to;
    if (gpu.low_clocks > 0) {
        gpu.low_clocks--;
        return 1470;
    }
    return 1500;
}

static bool delay_kernel(bb_stream *stream, double seconds, bb_error *error)
{
    (void)stream, (void)error;
    gpu.now += seconds;
    gpu.delays++;
    return true;
}

static bool shuffle_scheduler(bb_stream *stream, bb_error *error)
{
    (void)stream, (void)error;
    gpu.shuffles++;
    gpu.shuffles_while_timed += gpu.timed;
    return true;
}

static bb_telemetry read_telemetry(bb_device *unused_device)
{
    (void)unused_device;
    bool capped = gpu.capped_readings > 0;
    if (capped)
        gpu.capped_readings--;
    return (bb_telemetry){2000, 400, 60, true, capped ? BB_THROTTLE_power_cap : 0, 2};
}

static bool launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error)
{
    if (job->kind == BB_JOB_l2_flush) {
        gpu.traffic += (double)job->count * sizeof(bb_bits);
        gpu.flushes_while_timed += gpu.timed;
    }
    return bb_cpu_backend.launch(stream, job, stats, error);
}

static bool copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error)
{
    gpu.bytes_copied_while_timed += gpu.timed ? (int64_t)bytes : 0;
    return bb_cpu_backend.copy(stream, to, from, bytes, error);
}

/* Counts a timed call as warm if its x may still be in the cache. Also asserts that every copy of x
 * is filled like the first. */
static void model_cache(const float *x, double bytes)
{
    int i = 0;
    while (gpu.address[i] && gpu.address[i] != x)
        assert_true(++i < MAX_ADDRESSES);
    if (gpu.timed && gpu.address[i] && gpu.traffic - gpu.used_at[i] < 2 * CACHE_BYTES)
        gpu.warm_calls++;
    gpu.address[i] = x;
    gpu.traffic += bytes;
    gpu.used_at[i] = gpu.traffic;
    assert_true(x[0] != 0 && x[0] == *(const float *)gpu.address[0]);
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)error;
    int candidate = (int)(prepared->impl - candidates);
    const float *x = call->data[BB_SLOT_x], *alpha = call->data[BB_SLOT_alpha];
    float *y = call->data[BB_SLOT_y];
    int64_t n = call->value[BB_KEY_n];
    for (int64_t i = 0; i < n; i++)
        y[i] += *alpha * x[i];
    if (gpu.writes_nan && gpu.timed && candidate == 1)
        y[0] = NAN;
    model_cache(x, 8 * (double)n);
    gpu.now += gpu.cost(candidate) * (gpu.capped_readings > 0 || gpu.low_clocks > 0 ? 1.25 : 1);
    gpu.calls++;
    gpu.switches += gpu.timed && candidate != gpu.last_candidate;
    gpu.last_candidate = candidate;
    gpu.wall_of_last_call = bb_now();
    return true;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)prepared, (void)call, (void)error;
    return true;
}

static const bb_impl candidates[2] = {{"first", false, prepare, run},
                                      {"second", false, prepare, run}};

static double steady(int candidate)
{
    (void)candidate;
    return 1e-4;
}

static int set_up(void **state)
{
    (void)state;
    memset(&gpu, 0, sizeof gpu);
    gpu.cost = steady;
    backend = bb_cpu_backend;
    backend.event_record = event_record;
    backend.event_elapsed = event_elapsed;
    backend.sample_clock = sample_clock;
    backend.clock_mhz = clock_mhz;
    backend.delay_kernel = delay_kernel;
    backend.read_telemetry = read_telemetry;
    backend.shuffle_scheduler = shuffle_scheduler;
    backend.launch = launch;
    backend.copy = copy;
    static const bb_impl *const impls[] = {&candidates[0], &candidates[1], NULL};
    static const bb_capabilities can = {.impls = impls};
    backend.capabilities = &can;
    bb_error error;
    if (!bb_harness_open(BB_DEVICE_CPU, NULL, &harness, &error))
        return -1;
    device = harness->device;
    device->backend = &backend;
    device->info.l2_bytes = CACHE_BYTES;
    device->info.max_clock_mhz = 2000;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    bb_harness_release(harness);
    return 0;
}

static const bb_sampling_options LONG_BUDGET = {0.05, 0.005, 60};

static void measure_group(const char *keys, bb_sampling_options sampling, int count,
                          bb_measurement *found)
{
    bb_case cases[2];
    for (int i = 0; i < count; i++)
        cases[i] = (bb_case){make_call("axpy", "f32", keys), &candidates[i], true, sampling};
    bb_measure(harness, cases, count, NULL, found);
}

static bb_timing timing_of(const char *keys, bb_sampling_options sampling)
{
    bb_measurement found;
    measure_group(keys, sampling, 1, &found);
    if (found.error.status)
        fail_msg("%s: %s", keys, found.error.message);
    return found.timing;
}

static void assert_near(double got, double expected, double tolerance)
{
    if (!(fabs(got - expected) <= tolerance * expected))
        fail_msg("%g is not %g", got, expected);
}

/* The expected ends of each interval are from the tables of the sign test. */
static void the_interval_of_a_median_is_that_of_the_sign_test(void **state)
{
    (void)state;
    double values[100];
    for (int i = 0; i < 100; i++)
        values[i] = i + 1;
    assert_true(isnan(bb_median_half_interval(values, 2)));
    assert_near(bb_median_half_interval(values, 3), 2 * 1.304, 1e-9);
    assert_near(bb_median_half_interval(values, 6), (6 - 1) / 2.0, 0);
    assert_near(bb_median_half_interval(values, 10), (9 - 2) / 2.0, 0);
    assert_near(bb_median_half_interval(values, 20), (15 - 6) / 2.0, 0);
    assert_near(bb_median_half_interval(values, 100), (61 - 40) / 2.0, 0);
}

static void steady_calls_settle_after_five_samples(void **state)
{
    (void)state;
    bb_timing timing = timing_of("n=64", LONG_BUDGET);
    assert_near(timing.seconds, 1e-4, 1e-9);
    assert_true(timing.settled && timing.samples == 5);
}

/* A random time within 5% of 1 ms. Both calls of a pair of phases get the same time. */
static double noisy(int candidate)
{
    (void)candidate;
    return 1e-3 * (0.95 + 0.1 * bb_fraction(bb_hash(7, (uint64_t)gpu.calls / 2)));
}

static void noisy_calls_get_more_samples_until_the_budget_is_spent(void **state)
{
    (void)state;
    gpu.cost = noisy;
    bb_timing loose = timing_of("n=64", (bb_sampling_options){0, 0.1, 60});
    bb_timing tight = timing_of("n=64", (bb_sampling_options){0, 0.01, 60, true});
    assert_true(loose.settled && tight.settled && tight.samples > 2 * loose.samples);
    assert_true(tight.uncertainty <= 0.01 && tight.raw_count == tight.samples);
    assert_near(tight.seconds, 1e-3, 0.02);
    free(tight.raw);
    bb_timing hurried = timing_of("n=64", (bb_sampling_options){0, 1e-4, 1e-6});
    assert_true(!hurried.settled && hurried.samples >= 3 && hurried.uncertainty > 1e-4);
}

/* Simulates five orders in which blocks are assigned to SMs, which take from 120 down to 100 us.
 * Each order lasts until the next shuffle. */
static double by_block_order(int candidate)
{
    (void)candidate;
    return 1.2e-4 - 5e-6 * (double)(gpu.shuffles % 5);
}

static void a_time_covers_the_orders_in_which_blocks_are_scheduled(void **state)
{
    (void)state;
    gpu.cost = by_block_order;
    bb_timing burst = timing_of("n=64", LONG_BUDGET);
    assert_near(burst.seconds, 1.1e-4, 1e-6);
    assert_true(burst.noise > 0.05);
    assert_near(timing_of("n=64 mode=sustained", LONG_BUDGET).seconds, 1.1e-4, 0.02);
    int64_t before = gpu.shuffles;
    assert_true(timing_of("n=64 mode=latency", (bb_sampling_options){0, 1, 60}).samples <
                gpu.shuffles - before);
    assert_int_equal(gpu.shuffles_while_timed, 0);
    before = gpu.shuffles;
    timing_of("n=64 mode=counted warmup=1 repeats=9", LONG_BUDGET);
    assert_int_equal(gpu.shuffles, before);
}

static bool refuse_capture(bb_stream *stream, bb_error *error)
{
    (void)stream;
    return bb_fail(error, BB_FAILED, "this device captures nothing");
}

/* A pause would cool the GPU and hide the launches, and so shorten the time. */
static void counted_calls_have_no_pause_between_them_on_a_device_with_graphs(void **state)
{
    (void)state;
    backend.capture_begin = refuse_capture;
    timing_of("n=64 mode=counted warmup=5 repeats=200", LONG_BUDGET);
    assert_in_range(gpu.delays, 0, 2); /* The cooldown measures the idle clock with one. */
}

static void a_burst_that_has_enough_samples_stops_unsettled(void **state)
{
    (void)state;
    gpu.cost = by_block_order;
    bb_timing timing = timing_of("n=64", (bb_sampling_options){0, 0.005, 60, .max_samples = 10});
    assert_true(timing.samples == 10 && !timing.settled && timing.uncertainty > 0.05);
}

static double drifting(int candidate)
{
    (void)candidate;
    return 1e-4 * (1 + 1e-3 * (double)gpu.calls);
}

static void interleaved_candidates_share_a_drift(void **state)
{
    (void)state;
    gpu.cost = drifting;
    bb_measurement found[2];
    measure_group("n=64", (bb_sampling_options){0, 0.1, 60}, 2, found);
    assert_true(gpu.switches >= 4 && found[0].other_candidates == 1 &&
                found[1].other_candidates == 1);
    /* If they were not interleaved, their times would differ by 3.6%. */
    assert_near(found[1].timing.seconds, found[0].timing.seconds, 0.02);
}

static double unequal_count(int candidate)
{
    return candidate ? 3e-4 : 1e-4;
}

static void each_candidate_gets_its_own_time(void **state)
{
    (void)state;
    gpu.cost = unequal_count;
    static const char *const keys[] = {"n=64", "n=64 cache=cold", "n=64 mode=sustained"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        bb_measurement found[2];
        memset((void *)gpu.address, 0, sizeof gpu.address);
        measure_group(keys[i], LONG_BUDGET, 2, found);
        assert_near(found[0].timing.seconds, 1e-4, 1e-6);
        assert_near(found[1].timing.seconds, 3e-4, 1e-6);
    }
}

static void a_candidate_that_corrupts_the_shared_data_fails_alone(void **state)
{
    (void)state;
    gpu.writes_nan = true;
    bb_measurement found[2];
    measure_group("n=64", LONG_BUDGET, 2, found);
    assert_true(!found[0].error.status && found[0].other_candidates == 0);
    assert_contains(found[1].error.message, "not finite");
}

static void a_burst_waits_for_the_power_cap_to_lift(void **state)
{
    (void)state;
    gpu.capped_readings = 3;
    bb_timing timing = timing_of("n=64", LONG_BUDGET);
    assert_near(timing.seconds, 1e-4, 1e-9);
    assert_int_equal(timing.telemetry.throttle, 0);
}

static void a_burst_waits_for_a_clock_that_is_low_for_no_reported_reason(void **state)
{
    (void)state;
    timing_of("n=64", LONG_BUDGET);
    gpu.low_clocks = 4;
    assert_near(timing_of("n=64", LONG_BUDGET).seconds, 1e-4, 1e-9);
}

static void a_cap_that_never_lifts_is_reported(void **state)
{
    (void)state;
    gpu.capped_readings = INT32_MAX;
    assert_int_equal(timing_of("n=64", LONG_BUDGET).telemetry.throttle, BB_THROTTLE_power_cap);
    int before = gpu.capped_readings;
    timing_of("n=64", LONG_BUDGET);
    assert_true(before - gpu.capped_readings < 5);
}

static void a_burst_pauses_after_a_load_that_the_telemetry_has_missed(void **state)
{
    (void)state;
    timing_of("n=64 mode=counted warmup=0 repeats=2000", LONG_BUDGET);
    double ended = gpu.wall_of_last_call;
    timing_of("n=64", LONG_BUDGET);
    assert_true(gpu.wall_of_last_call - ended > 0.09);
}

static void the_cooldown_is_as_long_as_the_load_and_twice_that_past_6_ms(void **state)
{
    (void)state;
    static const double pause_seconds[] = {4e-3, 16e-3 - 4e-3, 8e-3};
    for (size_t i = 0; i < sizeof pause_seconds / sizeof *pause_seconds; i++) {
        double before = bb_now();
        harness->cooldown.cool_at = 0;
        bb_cooldown_add_load(&harness->cooldown, 4e-3);
        double noted = harness->cooldown.cool_at - pause_seconds[i];
        assert_true(noted >= before - 1e-6 && noted <= bb_now() + 1e-6);
    }
    timing_of("n=64", LONG_BUDGET);
    assert_true(harness->cooldown.load_seconds < 6e-3);
}

static void every_mode_reports_the_telemetry(void **state)
{
    (void)state;
    static const char *const keys[] = {"n=64", "n=64 mode=sustained", "n=64 mode=latency",
                                       "n=64 mode=counted warmup=0 repeats=1"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        bb_timing timing = timing_of(keys[i], (bb_sampling_options){0.01, 1, 0.01});
        assert_near(timing.telemetry.clock_mhz, 1500, 1e-6);
        assert_near(timing.telemetry.power_w, 400, 1e-6);
        assert_true(timing.clock_below_reported && timing.telemetry.temperature_c == 60);
        assert_int_equal(timing.telemetry.other_processes, 2);
    }
}

static double quick(int candidate)
{
    (void)candidate;
    return 1e-6;
}

static void no_cold_call_finds_its_operands_in_the_cache(void **state)
{
    (void)state;
    static const char *const modes[] = {"burst", "sustained", "counted warmup=1 repeats=4"};
    static const int sizes[] = {1, 120, 130, 5000, 100000};
    for (int slow = 0; slow < 2; slow++) {
        gpu.cost = slow ? noisy : quick;
        for (size_t i = 0; i < sizeof modes / sizeof *modes * sizeof sizes / sizeof *sizes; i++) {
            char keys[96];
            bb_snprintf(keys, sizeof keys, "n=%d cache=cold mode=%s", sizes[i / 3], modes[i % 3]);
            memset((void *)gpu.address, 0, sizeof gpu.address);
            timing_of(keys, (bb_sampling_options){0.01, 1, 0.01});
            if (gpu.warm_calls || gpu.flushes_while_timed || gpu.bytes_copied_while_timed)
                fail_msg("%s", keys);
        }
    }
    memset((void *)gpu.address, 0, sizeof gpu.address);
    timing_of("n=120", (bb_sampling_options){0, 1, 0.01});
    assert_true(gpu.warm_calls > 0);
}

static void a_transfer_sends_what_is_read_and_fetches_what_is_written(void **state)
{
    (void)state;
    timing_of("n=100 transfer=pageable mode=counted warmup=0 repeats=2", LONG_BUDGET);
    assert_int_equal(gpu.bytes_copied_while_timed, 2 * 3 * 400);
}

static double instant(int candidate)
{
    (void)candidate;
    return gpu.calls % 3 ? 1e-3 : 0;
}

static void a_sample_near_zero_gives_no_time(void **state)
{
    (void)state;
    gpu.cost = instant;
    bb_measurement found;
    measure_group("n=64 mode=counted warmup=0 repeats=9", LONG_BUDGET, 1, &found);
    assert_int_equal(found.error.status, BB_MISLEADING);
    assert_contains(found.error.message, "no device could do the work");
}

static void the_step_of_the_events_is_found_in_their_intervals(void **state)
{
    (void)state;
    const double fine[] = {2080, 2432, 2816, 3200, 3552, 3936, 4288, 4672, 5056, 5408};
    assert_int_equal(bb_common_step(fine, 10), 32);
    /* A timer that is updated once a microsecond, in units of 32 ns. */
    const double coarse[] = {2016, 1984, 3008, 2976, 4000, 4000, 4992, 5024, 6016, 7008};
    assert_in_range(bb_common_step(coarse, 10), 995, 1005);
}

#define ON_A_NEW_GPU(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_of_a_median_is_that_of_the_sign_test),
        cmocka_unit_test(the_step_of_the_events_is_found_in_their_intervals),
        ON_A_NEW_GPU(steady_calls_settle_after_five_samples),
        ON_A_NEW_GPU(noisy_calls_get_more_samples_until_the_budget_is_spent),
        ON_A_NEW_GPU(a_time_covers_the_orders_in_which_blocks_are_scheduled),
        ON_A_NEW_GPU(counted_calls_have_no_pause_between_them_on_a_device_with_graphs),
        ON_A_NEW_GPU(a_burst_that_has_enough_samples_stops_unsettled),
        ON_A_NEW_GPU(interleaved_candidates_share_a_drift),
        ON_A_NEW_GPU(each_candidate_gets_its_own_time),
        ON_A_NEW_GPU(a_candidate_that_corrupts_the_shared_data_fails_alone),
        ON_A_NEW_GPU(a_burst_waits_for_the_power_cap_to_lift),
        ON_A_NEW_GPU(a_burst_waits_for_a_clock_that_is_low_for_no_reported_reason),
        ON_A_NEW_GPU(a_cap_that_never_lifts_is_reported),
        ON_A_NEW_GPU(a_burst_pauses_after_a_load_that_the_telemetry_has_missed),
        ON_A_NEW_GPU(the_cooldown_is_as_long_as_the_load_and_twice_that_past_6_ms),
        ON_A_NEW_GPU(every_mode_reports_the_telemetry),
        ON_A_NEW_GPU(no_cold_call_finds_its_operands_in_the_cache),
        ON_A_NEW_GPU(a_transfer_sends_what_is_read_and_fetches_what_is_written),
        ON_A_NEW_GPU(a_sample_near_zero_gives_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
