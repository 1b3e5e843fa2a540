/* Tests users' kernels from end to end, without a GPU. NVRTC really compiles the sources, but the
 * CPU device runs C functions in their place. */
#include <stdlib.h>

#include "bindings/embed/interpreter.h"
#include "core/runtime/compiler.h"
#include "tests/c/support.h"

typedef struct {
    char flag;
    long n;
    float alpha;
    const float *x;
    float *y;
} axpy_parameters;

static const char SOURCE[] =
    "bb = require 'blasbench'\n"
    "source = [[__global__ void dot(int, const float *, const float *, float *) {}]]\n"
    "  .. '__global__ void spill(char, long, float, float *, float *) {}'\n"
    "for i, name in ipairs { 'right', 'slow', 'one_nan', 'idle', 'overrun', 'fault', 'near', "
    "'lazy', 'keen' } do\n"
    "  source = source .. ('\\n__global__ void %s(char, long, float, const float *, float *y)'\n"
    "    .. '{ *y = %d; }'):format(name, i)\n"
    "end\n"
    "function kernel(name, args)\n"
    "  return bb.kernel { source = source, name = name, grid = 1, block = 32, device = 'cpu',\n"
    "    args = args or { 7, 'n', 'alpha', 'x', 'y' } }\n"
    "end\n"
    "function sweep(spec) spec.device = 'cpu' return bb.sweep(spec) end\n"
    "cpu = bb.device 'cpu'";

/* blasbench never frees what a lost device holds, so LeakSanitizer must ignore that memory. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(statement) (__lsan_disable(), (statement), __lsan_enable())
#else
#define MAY_LEAK(statement) (statement)
#endif

static bb_backend fake_backend;
static bool faulted;

static bool load(bb_user_kernel *kernel, const void *image, const char *symbol, bb_error *error)
{
    (void)error;
    assert_memory_equal(image, "\177ELF", 4);
    /* The name is followed by a count of the module's launches. */
    kernel->module = calloc(1, strlen(symbol) + 2);
    memcpy(kernel->module, symbol, strlen(symbol) + 1);
    return true;
}

static void unload(bb_user_kernel *kernel)
{
    free(kernel->module);
}

static bool fit(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy, bb_error *error)
{
    (void)kernel;
    *occupancy = launch->block[0] / 1024.0;
    if (*occupancy > 1)
        return bb_fail(error, BB_UNSUPPORTED, "too many threads");
    return true;
}

/* Runs in place of every axpy kernel. The kernel's name chooses its fault. */
static void axpy(char *name, const axpy_parameters *p)
{
    assert_int_equal(p->flag, 7);
    /* `lazy` works only in its module's first launch, and `keen` only on the data that it first
     * saw. */
    static float first_x;
    char *has_run = name + strlen(name) + 1;
    if (strstr(name, "keen") && first_x == 0)
        first_x = p->x[0];
    if ((strstr(name, "lazy") && *has_run) || (strstr(name, "keen") && p->x[0] != first_x))
        return;
    *has_run = true;
    if (!strstr(name, "idle"))
        for (long i = 0; i < p->n; i++)
            p->y[i] += p->alpha * p->x[i];
    if (strstr(name, "slow") || strstr(name, "lazy"))
        for (double end = bb_now() + 2e-4; bb_now() < end;)
            continue;
    if (strstr(name, "one_nan"))
        p->y[p->n / 2] = NAN;
    if (strstr(name, "near"))
        p->y[1] = nextafterf(p->y[1], 0);
    if (strstr(name, "overrun"))
        p->y[p->n] = 0;
    if (strstr(name, "spill"))
        p->y[p->n] = p->x[p->n];
    if (strstr(name, "fault"))
        faulted = true;
}

static bool launch(bb_user_kernel *kernel, bb_stream *stream, const bb_launch *shape,
                   void **arguments, bb_error *error)
{
    (void)stream, (void)shape, (void)error;
    if (!strstr(kernel->module, "dot")) {
        axpy_parameters p = {*(char *)arguments[0], *(long *)arguments[1], *(float *)arguments[2],
                             *(float **)arguments[3], *(float **)arguments[4]};
        axpy(kernel->module, &p);
        return true;
    }
    const float *x = *(float **)arguments[1], *y = *(float **)arguments[2];
    float *result = *(float **)arguments[3];
    *result = 0;
    for (int i = 0; i < *(int *)arguments[0]; i++)
        *result += x[i] * y[i];
    return true;
}

static bool event_query(bb_stream *stream, int event, bool *done, bb_error *error)
{
    (void)stream, (void)event;
    *done = true;
    if (faulted)
        return bb_fail(error, BB_FAILED, "a kernel failed: an illegal address");
    return true;
}

static bb_device *device_of(blasbench *bb)
{
    lua_getglobal(bb->L, "cpu");
    bb_device *device = bb_check_device(bb->L, -1, NULL, NULL);
    lua_pop(bb->L, 1);
    return device;
}

static int set_up(void **state)
{
    blasbench *bb = *state = blasbench_open();
    if (blasbench_run_string(bb, SOURCE) != 0)
        return -1;
    fake_backend = bb_cpu_backend;
    fake_backend.kernel_load = load;
    fake_backend.kernel_unload = unload;
    fake_backend.kernel_fit = fit;
    fake_backend.kernel_launch = launch;
    fake_backend.event_query = event_query;
    device_of(bb)->backend = &fake_backend;
    strcpy(device_of(bb)->info.capability, "9.0");
    return 0;
}

static int tear_down(void **state)
{
    faulted = false;
    device_of(*state)->lost = (bb_error){0};
    blasbench_close(*state);
    return 0;
}

static void expect(void **state, int status, const char *code)
{
    bb_compiler compiler;
    bb_error error;
    if (!bb_compiler_load(INT32_MAX, &compiler, &error))
        skip();
    if (blasbench_run_string(*state, code) != status)
        fail_msg("not %d: %s", status, blasbench_error(*state));
}

static void a_kernel_gets_a_routines_operands_check_and_counts_in_every_mode(void **state)
{
    expect(state, 0,
           "local rows = sweep { routine = 'saxpy', n = 1000, alpha = 3, impl = kernel 'right',\n"
           "  block = { 32, 64 }, mode = { 'burst', 'latency', 'counted', 'sustained' },\n"
           "  seconds = 0.05, repeats = 5 }\n"
           "assert(#rows == 8)\n"
           "for _, row in ipairs(rows) do\n"
           "  assert(row.status == 'ok' and row.checked and row.flops == 2000 and row.gflops > 0)\n"
           "  assert(row.impl == 'right' and row.occupancy == row.block / 1024)\n"
           "  assert(row.rivals == (row.mode ~= 'counted' and 1 or nil))\n"
           "end");
}

static void a_kernel_writes_a_result_that_the_library_would_return_on_the_host(void **state)
{
    expect(state, 0,
           "local rows = sweep { routine = 'sdot', n = 99, pointer_mode = { 'host', 'device' },\n"
           "  impl = kernel('dot', { 'n', 'x', 'y', 'result' }) }\n"
           "assert(#rows:filter { status = 'ok', checked = true } == 2, tostring(rows))");
}

static void kernels_that_write_a_nan_nothing_or_too_much_are_wrong(void **state)
{
    expect(state, 1,
           "rows = sweep { routine = 'saxpy', n = 1000,\n"
           "  impl = { kernel 'one_nan', kernel 'idle', kernel 'overrun', kernel 'right' } }");
    expect(state, 0,
           "assert(#rows:filter { status = 'wrong' } == 3 and rows[4].status == 'ok')\n"
           "assert(rows[1].reason:find 'y%(501%)' and rows[3].reason:find 'past the end of y')");
}

static void a_case_that_does_not_suit_the_kernel_is_unsupported(void **state)
{
    expect(state, 0,
           "local rows = sweep { routine = 'axpy', n = 9, type = { 'f32', 'f64' },\n"
           "  impl = kernel 'right', block = { 32, 2048 } }\n"
           "assert(rows[1].status == 'ok' and rows[2].reason == 'too many threads')\n"
           "assert(rows[3].status == 'unsupported' and rows[3].reason ==\n"
           "  'argument 4 of right is pointer to f32, but x is an array of f64', rows[3].reason)");
}

static void a_launch_works_on_buffers_and_can_be_timed(void **state)
{
    expect(state, 0,
           "local x, y = cpu:buffer('f32', { 1, 2, 3 }), cpu:buffer('f32', { 10, 20, 30 })\n"
           "local k = kernel('right', { 7, 2, 0.5, x, y })\n"
           "k:launch { stream = cpu:stream() }\n"
           "assert(table.concat(y:totable(), ' ') == '10.5 21.0 30.0')\n"
           "assert(k:occupancy(256) == 0.25)\n"
           "for _, mode in ipairs { 'burst', 'latency', 'counted', 'sustained' } do\n"
           "  local row = k:time { mode = mode, seconds = mode == 'sustained' and 0.05 or nil }\n"
           "  assert(row.status == 'ok' and row.time_us > 0 and not row.checked)\n"
           "  assert(not row.gflops and row.args == '7, 2, 0.5, f32[3], f32[3]')\n"
           "end\n"
           "assert(k:time { cache = 'cold' }.flushed)");
}

static void the_outputs_of_plain_kernels_are_compared_with_the_first(void **state)
{
    expect(state, 1,
           "local x, y = cpu:buffer('f32', 100):fill(1), cpu:buffer('f32', 100):fill(2)\n"
           "local kernels = {}\n"
           "for name in ('overrun right slow near one_nan idle'):gmatch '%S+' do\n"
           "  kernels[#kernels + 1] = kernel(name, { 7, 100, 1, x, y })\n"
           "end\n"
           "rows = sweep { routine = 'kernel', impl = kernels }");
    expect(
        state, 0,
        "assert(rows[1].reason == 'a guard was hit: it wrote outside argument 5')\n"
        "assert(rows[2].outputs == 'baseline' and rows[3].outputs == 'identical')\n"
        "assert(rows[4].outputs == 'close' and math.abs(rows[4].difference - 2^-22 / 6) < 1e-12)\n"
        "assert(rows[5].reason:find \"from right's: element 51 is nan, not 3 \", rows[5].reason)\n"
        "assert(rows[6].reason:find 'element 1 is 2, not 3 %(100 unequal%)')\n"
        "assert(#rows:filter { status = 'wrong' } == 3 and rows[2].rivals == 2)");
}

static void a_plain_kernel_is_audited_against_its_baseline_or_its_validate(void **state)
{
    expect(state, 1,
           "x, y = cpu:buffer('f32', 100):fill('uniform', 5), cpu:buffer('f32', 100):fill(2)\n"
           "first_x, kernels = x:get(1), {}\n"
           "for name in ('right slow lazy keen'):gmatch '%S+' do\n"
           "  kernels[#kernels + 1] = kernel(name, { 7, 100, 1, x, y })\n"
           "end\n"
           "rows = sweep { routine = 'kernel', impl = kernels, budget = 0.01 }");
    expect(state, 0,
           "assert(rows[1].audited and rows[2].audited and x:get(1) == first_x, tostring(rows))\n"
           "for _, row in ipairs { rows[3], rows[4] } do\n"
           "  assert(row.reason:find '^on new data: argument 5 differs from right', row.reason)\n"
           "  assert(row.audit_seed)\n"
           "end");
    expect(state, 3,
           "local function validate(_, operands)\n"
           "  return math.abs(operands[5]:get(1) - operands.before[5]:get(1) - first_x) < 1e-3\n"
           "end\n"
           "y:fill(0) rows = { kernels[3]:time { validate = validate } }\n"
           "y:fill(0) rows[2] = kernels[1]:time { validate = validate }");
    expect(state, 0, "assert(rows[1].reason_code == 'misleading_time' and rows[2].audited)");
}

static void a_copy_that_overruns_hits_a_guard(void **state)
{
    expect(state, 1,
           "kernel('spill', { 7, 9, 1, cpu:buffer('f32', 9), cpu:buffer('f32', 9) }):time()");
}

static void capture_output(int stream, const char *text, size_t length, void *user)
{
    (void)stream;
    bb_append(user, 4096, "%.*s", (int)length, text);
}

static int compare(void **state, const char *other, char *output)
{
    expect(state, 0, "path = os.tmpname() io.open(path, 'w'):write(source):close()");
    lua_State *L = blasbench_state(*state);
    lua_getglobal(L, "path");
    const char *words[] = {
        lua_tostring(L, -1), "right",      other,       "--device=cpu", "--grid=1",
        "--block=32",        "--arg=7",    "--arg=1Ki", "--arg=0.5",    "--arg=f32:1Ki",
        "--arg=auto:1Ki:2",  "--rounds=6", NULL};
    *output = 0;
    blasbench_on_output(*state, capture_output, output);
    int status = blasbench_run_preset(*state, "kernels", words);
    blasbench_on_output(*state, NULL, NULL);
    remove(words[0]);
    return status;
}

static void the_command_gives_a_verdict_only_for_kernels_that_agree(void **state)
{
    char output[4096];
    assert_int_equal(compare(state, "slow", output), 0);
    assert_contains(output, "slow against right: right is faster by ");
    assert_int_equal(compare(state, "right", output), 0);
    assert_contains(output, "right (2) against right: the same code");
    assert_int_equal(compare(state, "one_nan", output), 1);
    assert_contains(output, "one_nan against right: no verdict");
}

static void append_status(const blasbench_row *row, void *user)
{
    bb_append(user, 64, "%s ", blasbench_row_string(row, "status"));
}

static void a_fault_makes_an_error_row_and_loses_the_device(void **state)
{
    char statuses[64] = "";
    blasbench_on_row(*state, append_status, statuses);
    MAY_LEAK(expect(state, 3,
                    "sweep { routine = 'saxpy', cases = { { n = 5, impl = kernel 'right' },\n"
                    "  { n = 6, impl = kernel 'fault' }, { n = 7, impl = kernel 'right' } } }"));
    assert_string_equal(statuses, "ok error ");
    assert_contains(blasbench_error(*state), "n=6 impl=fault: a kernel failed");
    expect(state, 3, "cpu:buffer('f32', 1)");
    assert_contains(blasbench_error(*state), "device cpu is lost");
    expect(state, 0, "assert(#bb.routines > 0)");
}

static void a_fault_in_the_command_is_an_error_row(void **state)
{
    char output[4096];
    int status;
    MAY_LEAK(status = compare(state, "fault", output));
    assert_int_equal(status, 3);
    assert_contains(output, "error   a kernel failed: an illegal address");
}

#define WITH_DEVICE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_DEVICE(a_kernel_gets_a_routines_operands_check_and_counts_in_every_mode),
        WITH_DEVICE(a_kernel_writes_a_result_that_the_library_would_return_on_the_host),
        WITH_DEVICE(kernels_that_write_a_nan_nothing_or_too_much_are_wrong),
        WITH_DEVICE(a_case_that_does_not_suit_the_kernel_is_unsupported),
        WITH_DEVICE(a_launch_works_on_buffers_and_can_be_timed),
        WITH_DEVICE(the_outputs_of_plain_kernels_are_compared_with_the_first),
        WITH_DEVICE(a_plain_kernel_is_audited_against_its_baseline_or_its_validate),
        WITH_DEVICE(a_copy_that_overruns_hits_a_guard),
        WITH_DEVICE(the_command_gives_a_verdict_only_for_kernels_that_agree),
        WITH_DEVICE(a_fault_in_the_command_is_an_error_row),
        WITH_DEVICE(a_fault_makes_an_error_row_and_loses_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
