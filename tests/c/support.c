#include "tests/c/support.h"

#include <stdlib.h>

#include "core/runtime/buffer.h"

static const char *device_name = "cpu";
static bb_harness *harness;

void choose_device(int argc, char **argv)
{
    if (argc > 1)
        device_name = argv[1];
}

bb_device *test_device(void)
{
    return test_harness()->device;
}

bb_harness *test_harness(void)
{
    if (strcmp(device_name, "none") == 0)
        skip();
    int number =
        strcmp(device_name, "cpu") == 0 ? BB_DEVICE_CPU : (int)strtol(device_name, NULL, 10);
    bb_error error;
    if (!harness && !bb_harness_open(number, NULL, &harness, &error))
        fail_msg("%s", error.message);
    return harness;
}

int close_device(void **state)
{
    (void)state;
    bb_harness_release(harness);
    harness = NULL;
    return 0;
}

static void set_key(bb_call *call, const char *name, const char *value)
{
    bb_slot slot = bb_slot_find(name);
    if (bb_slot_has(slot, BB_SLOT_IS_NUMBER) && bb_number_parse(value, &call->scalar[slot]))
        return;
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        if (strcmp(name, bb_keys[key].name) != 0)
            continue;
        if (!bb_routine_has_key(call->routine, (bb_key)key))
            return;
        call->value[key] = strtoll(value, NULL, 10);
        if (!bb_keys[key].choices || bb_key_choose((bb_key)key, value, &call->value[key]))
            return;
    }
    fail_msg("the test has a bad key: %s=%s", name, value);
}

bb_call make_call(const char *routine, const char *type, const char *keys)
{
    bb_call call;
    bb_call_init(&call, bb_routine_find(routine));
    char words[256];
    char *rest;
    bb_snprintf(words, sizeof words, "%s", keys);
    for (char *name = strtok_r(words, "= ", &rest); name; name = strtok_r(NULL, "= ", &rest))
        set_key(&call, name, strtok_r(NULL, "= ", &rest));
    bb_call_set_precision(&call, bb_precision_find(type));
    bb_error error;
    if (!bb_call_resolve(&call, &error))
        fail_msg("%s", error.message);
    return call;
}

bool prepare_inner(bb_prepared *outer, bb_prepared *inner, const bb_call *call, bb_error *error)
{
    const bb_backend *backend = outer->handle->device->backend;
    *inner = (bb_prepared){.impl = backend->capabilities->default_impl(call, false),
                           .handle = outer->handle};
    outer->is_blocking = true;
    if (bb_impl_prepare(inner, call, error))
        return true;
    if (backend != &bb_cpu_backend)
        return false;
    inner->impl = &bb_reference_impl;
    return bb_impl_prepare(inner, call, error);
}

bool measure_one(const bb_case *test_case, bb_measurement *found, bb_error *error)
{
    bb_measure(test_harness(), test_case, 1, NULL, found);
    *error = found->error;
    return !error->status;
}

mirror mirror_of(bb_stream *stream, const bb_call *call, bb_slot slot)
{
    const size_t margin = 16;
    mirror m = {bb_call_matrix(call, slot), stream};
    bb_error error;
    if (bb_call_has_pointer_array(call, slot))
        assert_true(bb_stream_copy(stream, (void *)&m.matrix.data, call->data[slot], sizeof(void *),
                                   NULL, &error));
    m.bytes = bb_elements_bytes(m.matrix.type, (int64_t)bb_span(&m.matrix)) + 2 * margin;
    m.origin = (char *)m.matrix.data - margin;
    m.copy = malloc(m.bytes);
    m.matrix.data = m.copy + margin;
    assert_true(bb_stream_copy(stream, m.copy, m.origin, m.bytes, NULL, &error));
    return m;
}

void put_back(mirror *m)
{
    bb_error error;
    assert_true(bb_stream_copy(m->stream, m->origin, m->copy, m->bytes, NULL, &error));
    free(m->copy);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected \"%s\" in \"%s\"", part, text);
}
