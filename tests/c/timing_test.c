/* Timing, on a simulated card: the CPU device with a clock that only the calls move, and with
 * sensors. Each call is a real saxpy, and takes as long as the test says. */
#include <stdlib.h>

#include "core/timing/cooldown.h"
#include "core/timing/statistics.h"
#include "tests/c/support.h"

enum { CACHE_BYTES = 1 << 16, MAX_ADDRESSES = 256 };

static struct {
    double now, events[BB_EVENTS];
    double (*cost)(int candidate);
    int64_t calls;
    bool timed; /* between two marks */

    int capped_readings, low_clocks; /* that are still to come; until then the card is slow */
    int last_candidate, switches;
    double wall_of_last_call;
    int64_t shuffles, stirs_while_timed;
    bool spoils; /* entrant 1 writes a NaN once it is timed */

    /* The bytes that have gone through the cache, and their count when each x was last used. */
    double traffic, used_at[MAX_ADDRESSES];
    const void *address[MAX_ADDRESSES];
    int64_t warm_calls, flushes_while_timed, bytes_copied_while_timed;
} card;

static bb_backend backend;
static bb_harness *harness;
static bb_device *device;
static const bb_impl candidates[2];

static bool event_record(bb_stream *stream, int index, bb_error *error)
{
    (void)stream, (void)error;
    card.events[index] = card.now;
    card.timed = index % 2 == 0;
    return true;
}

static bool event_elapsed(bb_stream *stream, int from, int to, double *seconds, bb_error *error)
{
    (void)stream, (void)error;
    *seconds = card.events[to] - card.events[from];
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
    return card.low_clocks > 0 && card.low_clocks-- ? 1470 : 1500;
}

static bool delay_kernel(bb_stream *stream, double seconds, bb_error *error)
{
    (void)stream, (void)error;
    card.now += seconds;
    return true;
}

static bool shuffle_scheduler(bb_stream *stream, bb_error *error)
{
    (void)stream, (void)error;
    card.shuffles++;
    card.stirs_while_timed += card.timed;
    return true;
}

static bb_telemetry read_telemetry(bb_device *sensed)
{
    (void)sensed;
    bool capped = card.capped_readings > 0 && card.capped_readings--;
    return (bb_telemetry){2000, 400, 60, true, capped ? BB_THROTTLE_power_cap : 0, 2};
}

static bool launch(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error)
{
    if (job->kind == BB_JOB_l2_flush) {
        card.traffic += (double)job->count * sizeof(bb_bits);
        card.flushes_while_timed += card.timed;
    }
    return bb_cpu_backend.launch(stream, job, stats, error);
}

static bool copy(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error)
{
    card.bytes_copied_while_timed += card.timed ? (int64_t)bytes : 0;
    return bb_cpu_backend.copy(stream, to, from, bytes, error);
}

static void follow_cache(const float *x, double bytes)
{
    int i = 0;
    while (card.address[i] && card.address[i] != x)
        assert_true(++i < MAX_ADDRESSES);
    card.warm_calls +=
        card.timed && card.address[i] && card.traffic - card.used_at[i] < 2 * CACHE_BYTES;
    card.address[i] = x;
    card.used_at[i] = card.traffic += bytes;
    assert_true(x[0] != 0 && x[0] == *(const float *)card.address[0]);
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
    if (card.spoils && card.timed && candidate == 1)
        y[0] = NAN;
    follow_cache(x, 8 * (double)n);
    card.now += card.cost(candidate) * (card.capped_readings > 0 || card.low_clocks > 0 ? 1.25 : 1);
    card.calls++;
    card.switches += card.timed && candidate != card.last_candidate;
    card.last_candidate = candidate;
    card.wall_of_last_call = bb_now();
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
    memset(&card, 0, sizeof card);
    card.cost = steady;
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
    backend.can = &can;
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

static const bb_sampling_options PATIENT = {0.05, 0.005, 60};

static void race(const char *keys, bb_sampling_options sampling, int count, bb_measurement *found)
{
    bb_case cases[2];
    for (int i = 0; i < count; i++)
        cases[i] = (bb_case){make_call("axpy", "f32", keys), &candidates[i], true, sampling};
    bb_measure(harness, cases, count, NULL, found);
}

static bb_timing timing_of(const char *keys, bb_sampling_options sampling)
{
    bb_measurement found;
    race(keys, sampling, 1, &found);
    if (found.error.status)
        fail_msg("%s: %s", keys, found.error.message);
    return found.timing;
}

static void assert_near(double got, double expected, double share)
{
    if (!(fabs(got - expected) <= share * expected))
        fail_msg("%g is not %g", got, expected);
}

/* The ranks are those of the sign test's tables. */
static void the_interval_of_a_median_has_the_ranks_of_the_tables(void **state)
{
    (void)state;
    double ranks[100];
    for (int i = 0; i < 100; i++)
        ranks[i] = i + 1;
    assert_true(isnan(bb_median_half_interval(ranks, 2)));
    assert_near(bb_median_half_interval(ranks, 3), 2 * 1.304, 1e-9);
    assert_near(bb_median_half_interval(ranks, 6), (6 - 1) / 2.0, 0);
    assert_near(bb_median_half_interval(ranks, 10), (9 - 2) / 2.0, 0);
    assert_near(bb_median_half_interval(ranks, 20), (15 - 6) / 2.0, 0);
    assert_near(bb_median_half_interval(ranks, 100), (61 - 40) / 2.0, 0);
}

static void steady_calls_settle_after_five_samples(void **state)
{
    (void)state;
    bb_timing timing = timing_of("n=64", PATIENT);
    assert_near(timing.seconds, 1e-4, 1e-9);
    assert_true(timing.settled && timing.samples == 5);
}

/* Within 5% of 1 ms, and the same for a whole cycle. */
static double noisy(int candidate)
{
    (void)candidate;
    return 1e-3 * (0.95 + 0.1 * bb_fraction(bb_hash(7, (uint64_t)card.calls / 2)));
}

static void noisy_calls_get_more_samples_until_the_budget_is_spent(void **state)
{
    (void)state;
    card.cost = noisy;
    bb_timing loose = timing_of("n=64", (bb_sampling_options){0, 0.1, 60});
    bb_timing tight = timing_of("n=64", (bb_sampling_options){0, 0.01, 60, true});
    assert_true(loose.settled && tight.settled && tight.samples > 2 * loose.samples);
    assert_true(tight.uncertainty <= 0.01 && tight.raw_count == tight.samples);
    assert_near(tight.seconds, 1e-3, 0.02);
    free(tight.raw);
    bb_timing hurried = timing_of("n=64", (bb_sampling_options){0, 1e-4, 1e-6});
    assert_true(!hurried.settled && hurried.samples >= 3 && hurried.uncertainty > 1e-4);
}

/* Five orders of blocks, from 100 to 120 us, each of which lasts until the next stir. The first is
 * the slowest. */
static double ordered(int candidate)
{
    (void)candidate;
    return 1.2e-4 - 5e-6 * (double)(card.shuffles % 5);
}

static void a_time_covers_the_orders_in_which_blocks_are_dealt(void **state)
{
    (void)state;
    card.cost = ordered;
    bb_timing burst = timing_of("n=64", PATIENT);
    assert_near(burst.seconds, 1.1e-4, 1e-6);
    assert_true(burst.noise > 0.05);
    assert_near(timing_of("n=64 mode=sustained", PATIENT).seconds, 1.1e-4, 0.02);
    int64_t before = card.shuffles;
    assert_true(timing_of("n=64 mode=latency", (bb_sampling_options){0, 1, 60}).samples <
                card.shuffles - before);
    assert_int_equal(card.stirs_while_timed, 0);
    before = card.shuffles;
    timing_of("n=64 mode=counted warmup=1 repeats=9", PATIENT);
    assert_int_equal(card.shuffles, before);
}

static void a_burst_that_has_enough_samples_stops_unsettled(void **state)
{
    (void)state;
    card.cost = ordered;
    bb_timing timing = timing_of("n=64", (bb_sampling_options){0, 0.005, 60, .max_samples = 10});
    assert_true(timing.samples == 10 && !timing.settled && timing.uncertainty > 0.05);
}

static double drifting(int candidate)
{
    (void)candidate;
    return 1e-4 * (1 + 1e-3 * (double)card.calls);
}

static void rivals_share_a_drift(void **state)
{
    (void)state;
    card.cost = drifting;
    bb_measurement found[2];
    race("n=64", (bb_sampling_options){0, 0.1, 60}, 2, found);
    assert_true(card.switches >= 4 && found[0].other_candidates == 1 &&
                found[1].other_candidates == 1);
    /* One after the other, they would be 3.6% apart. */
    assert_near(found[1].timing.seconds, found[0].timing.seconds, 0.02);
}

static double unequal(int candidate)
{
    return candidate ? 3e-4 : 1e-4;
}

static void each_rival_gets_its_own_time(void **state)
{
    (void)state;
    card.cost = unequal;
    static const char *const keys[] = {"n=64", "n=64 cache=cold", "n=64 mode=sustained"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        bb_measurement found[2];
        memset((void *)card.address, 0, sizeof card.address);
        race(keys[i], PATIENT, 2, found);
        assert_near(found[0].timing.seconds, 1e-4, 1e-6);
        assert_near(found[1].timing.seconds, 3e-4, 1e-6);
    }
}

static void a_rival_that_spoils_the_shared_data_fails_alone(void **state)
{
    (void)state;
    card.spoils = true;
    bb_measurement found[2];
    race("n=64", PATIENT, 2, found);
    assert_true(!found[0].error.status && found[0].other_candidates == 0);
    assert_contains(found[1].error.message, "not finite");
}

static void a_burst_waits_for_the_power_cap_to_lift(void **state)
{
    (void)state;
    card.capped_readings = 3;
    bb_timing timing = timing_of("n=64", PATIENT);
    assert_near(timing.seconds, 1e-4, 1e-9);
    assert_int_equal(timing.telemetry.throttle, 0);
}

static void a_burst_waits_for_a_clock_that_is_low_for_no_reported_reason(void **state)
{
    (void)state;
    timing_of("n=64", PATIENT);
    card.low_clocks = 4;
    assert_near(timing_of("n=64", PATIENT).seconds, 1e-4, 1e-9);
}

static void a_cap_that_never_lifts_is_reported(void **state)
{
    (void)state;
    card.capped_readings = INT32_MAX;
    assert_int_equal(timing_of("n=64", PATIENT).telemetry.throttle, BB_THROTTLE_power_cap);
    int before = card.capped_readings;
    timing_of("n=64", PATIENT);
    assert_true(before - card.capped_readings < 5);
}

static void a_burst_rests_after_a_load_that_the_sensors_have_missed(void **state)
{
    (void)state;
    timing_of("n=64 mode=counted warmup=0 repeats=2000", PATIENT);
    double ended = card.wall_of_last_call;
    timing_of("n=64", PATIENT);
    assert_true(card.wall_of_last_call - ended > 0.09);
}

static void a_load_earns_its_length_in_rest_and_twice_that_past_6_ms(void **state)
{
    (void)state;
    static const double owed[] = {4e-3, 16e-3 - 4e-3, 8e-3};
    for (size_t i = 0; i < sizeof owed / sizeof *owed; i++) {
        double before = bb_now();
        harness->cooldown.cool_at = 0;
        bb_cooldown_add_load(&harness->cooldown, 4e-3);
        double noted = harness->cooldown.cool_at - owed[i];
        assert_true(noted >= before - 1e-6 && noted <= bb_now() + 1e-6);
    }
    timing_of("n=64", PATIENT);
    assert_true(harness->cooldown.load_seconds < 6e-3);
}

static void every_mode_has_the_state_of_the_card(void **state)
{
    (void)state;
    static const char *const keys[] = {"n=64", "n=64 mode=sustained", "n=64 mode=latency",
                                       "n=64 mode=counted warmup=0 repeats=1"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        bb_timing timing = timing_of(keys[i], (bb_sampling_options){0.01, 1, 0.01});
        assert_near(timing.telemetry.clock_mhz, 1500, 1e-6);
        assert_near(timing.telemetry.power_w, 400, 1e-6);
        assert_true(timing.slowed && timing.telemetry.temperature_c == 60);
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
        card.cost = slow ? noisy : quick;
        for (size_t i = 0; i < sizeof modes / sizeof *modes * sizeof sizes / sizeof *sizes; i++) {
            char keys[96];
            bb_snprintf(keys, sizeof keys, "n=%d cache=cold mode=%s", sizes[i / 3], modes[i % 3]);
            memset((void *)card.address, 0, sizeof card.address);
            timing_of(keys, (bb_sampling_options){0.01, 1, 0.01});
            if (card.warm_calls || card.flushes_while_timed || card.bytes_copied_while_timed)
                fail_msg("%s", keys);
        }
    }
    memset((void *)card.address, 0, sizeof card.address);
    timing_of("n=120", (bb_sampling_options){0, 1, 0.01});
    assert_true(card.warm_calls > 0);
}

static void a_transfer_sends_what_is_read_and_fetches_what_is_written(void **state)
{
    (void)state;
    timing_of("n=100 transfer=pageable mode=counted warmup=0 repeats=2", PATIENT);
    assert_int_equal(card.bytes_copied_while_timed, 2 * 3 * 400);
}

static double instant(int candidate)
{
    (void)candidate;
    return card.calls % 3 ? 1e-3 : 0;
}

static void a_sample_near_zero_gives_no_time(void **state)
{
    (void)state;
    card.cost = instant;
    bb_measurement found;
    race("n=64 mode=counted warmup=0 repeats=9", PATIENT, 1, &found);
    assert_int_equal(found.error.status, BB_MISLEADING);
    assert_contains(found.error.message, "no device could do the work");
}

#define ON_A_NEW_CARD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_of_a_median_has_the_ranks_of_the_tables),
        ON_A_NEW_CARD(steady_calls_settle_after_five_samples),
        ON_A_NEW_CARD(noisy_calls_get_more_samples_until_the_budget_is_spent),
        ON_A_NEW_CARD(a_time_covers_the_orders_in_which_blocks_are_dealt),
        ON_A_NEW_CARD(a_burst_that_has_enough_samples_stops_unsettled),
        ON_A_NEW_CARD(rivals_share_a_drift),
        ON_A_NEW_CARD(each_rival_gets_its_own_time),
        ON_A_NEW_CARD(a_rival_that_spoils_the_shared_data_fails_alone),
        ON_A_NEW_CARD(a_burst_waits_for_the_power_cap_to_lift),
        ON_A_NEW_CARD(a_burst_waits_for_a_clock_that_is_low_for_no_reported_reason),
        ON_A_NEW_CARD(a_cap_that_never_lifts_is_reported),
        ON_A_NEW_CARD(a_burst_rests_after_a_load_that_the_sensors_have_missed),
        ON_A_NEW_CARD(a_load_earns_its_length_in_rest_and_twice_that_past_6_ms),
        ON_A_NEW_CARD(every_mode_has_the_state_of_the_card),
        ON_A_NEW_CARD(no_cold_call_finds_its_operands_in_the_cache),
        ON_A_NEW_CARD(a_transfer_sends_what_is_read_and_fetches_what_is_written),
        ON_A_NEW_CARD(a_sample_near_zero_gives_no_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
