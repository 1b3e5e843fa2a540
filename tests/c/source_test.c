/* A fixture fills and restores each operand from its source, whatever kind of source that is. */
#include "core/fixture/fixture.h"
#include "tests/c/support.h"

static const float contents[] = {3, -1, 4};

/* A source that copies the elements from the host, over a pattern that writes the guards. */
static bool write_contents(const bb_source *source, bb_stream *stream,
                           const bb_storage_job *storage, bb_error *error)
{
    bb_source guards = bb_pattern_source(source->pattern);
    return guards.write(&guards, stream, storage, error) &&
           bb_stream_copy(stream, storage->operand.matrix.data, contents, sizeof contents, NULL,
                          error);
}

static void assert_x_equals(bb_fixture *fixture, const float expected[3])
{
    float x[3];
    bb_error error;
    const void *data = fixture->call.data[BB_SLOT_x];
    assert_true(bb_stream_copy(fixture->stream, x, data, sizeof x, NULL, &error));
    assert_memory_equal(x, expected, sizeof x);
}

static void an_operand_is_restored_from_its_own_source(void **state)
{
    (void)state;
    bb_harness *harness = test_harness();
    bb_call call = make_call("scal", "f32", "n=3");
    bb_source source = {write_contents, {.kind = BB_ZEROS}};
    bb_fixture fixture;
    bb_error error;
    assert_true(bb_device_enter(harness->device, &error));
    assert_true(bb_harness_configure(harness, &call, &error));
    assert_true(bb_fixture_open(&fixture, harness->handle, &harness->pool, &call, 0, NULL, &error));

    assert_true(bb_fixture_fill(&fixture, BB_SLOT_x, source, &error));
    assert_true(bb_fixture_put(&fixture, BB_SLOT_x, 1, 0, bb_complex(9, 0), &error));
    assert_x_equals(&fixture, (const float[]){3, 9, 4});
    assert_true(bb_fixture_refill(&fixture, BB_SLOT_x, &error));
    assert_x_equals(&fixture, contents);

    bb_fixture_close(&fixture);
    bb_device_leave(harness->device);
}

int main(int argc, char **argv)
{
    choose_device(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operand_is_restored_from_its_own_source),
    };
    return cmocka_run_group_tests(tests, NULL, close_device);
}
