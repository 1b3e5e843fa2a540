/* Tests that the check finds planted faults in cuBLASLt's batches, epilogues and scales. A fault
 * changes one element, either of an output after the call, or of an input while the call runs. */
#include <stdlib.h>

#include "tests/c/support.h"

static struct {
    bb_slot slot;   /* The operand to change, or BB_SLOT_none. */
    int64_t column; /* 0 is the last column. The row and the batch entry are always the last. */
    double factor, shift;
    const char *epilogue; /* If set, this epilogue runs in place of the requested one. */
} planted;

static bb_prepared inner;

static bb_call as_run(const bb_call *call)
{
    bb_call run = *call;
    if (planted.epilogue)
        assert_true(bb_key_choose(BB_KEY_epilogue, planted.epilogue, &run.value[BB_KEY_epilogue]));
    return run;
}

static void distort(const bb_call *call)
{
    mirror m = mirror_of(inner.handle->stream, call, planted.slot);
    int64_t i = m.matrix.rows - 1, j = m.matrix.columns - 1 - planted.column;
    int64_t batch_index = bb_batch_count(&m.matrix) - 1;
    double value = bb_get(&m.matrix, i, j, batch_index).re * planted.factor + planted.shift;
    bb_put(&m.matrix, i, j, batch_index, bb_complex(value, 0));
    put_back(&m);
}

static bool run(bb_prepared *prepared, const bb_call *given, bb_error *error)
{
    bb_call call = as_run(given);
    if (!planted.slot || bb_call_writes(&call, planted.slot)) {
        bool ok = inner.impl->run(&inner, &call, error);
        if (planted.slot)
            distort(&call);
        return ok;
    }
    mirror original = mirror_of(prepared->handle->stream, &call, planted.slot);
    distort(&call);
    bool ok = inner.impl->run(&inner, &call, error);
    put_back(&original);
    return ok;
}

static bool prepare(bb_prepared *prepared, const bb_call *given, bb_error *error)
{
    bb_call call = as_run(given);
    bool ok = prepare_inner(prepared, &inner, &call, error);
    prepared->splits = inner.splits;
    return ok;
}

static void release(bb_prepared *prepared)
{
    (void)prepared;
    bb_impl_release(&inner);
}

static const bb_impl faulty = {"faulty", false, prepare, run, release};

/* The case must be wrong, with `reason` in its message, or ok if `reason` is NULL. A case that
 * needs another compute capability is skipped. */
static void expect(const char *routine, const char *type, const char *keys, const char *reason)
{
    char all[256];
    bb_snprintf(all, sizeof all, "m=64 n=24 k=160 mode=counted warmup=0 repeats=1 %s", keys);
    bb_case wrapped = {make_call(routine, type, all), &faulty, true};
    bb_measurement found;
    bb_error error = {0};
    bool ok = measure_one(&wrapped, &found, &error);
    if (error.status == BB_UNSUPPORTED && strstr(error.message, "needs compute capability"))
        return;
    bool as_expected = ok;
    if (reason)
        as_expected = !ok && error.status == BB_WRONG && strstr(error.message, reason);
    if (!as_expected)
        fail_msg("%s %s, fault in %s: %s", type, keys, bb_slot_name(planted.slot),
                 ok ? "passed" : error.message);
}

typedef struct {
    const char *type, *keys;
    bb_slot slot;
    double factor, shift;
    const char *reason;
} fault_case;

/* Each case must be right without its fault, and wrong with it. */
static void try_all(const char *routine, const fault_case *list, size_t count)
{
    for (const fault_case *t = list; t < list + count; t++) {
        planted = (__typeof__(planted)){0};
        expect(routine, t->type, t->keys, NULL);
        planted = (__typeof__(planted)){t->slot, 0, t->factor, t->shift};
        expect(routine, t->type, t->keys, t->reason);
    }
}

#define TRY_ALL(routine, list) try_all(routine, list, sizeof(list) / sizeof *(list))

static void every_batch_entry_of_every_layout_is_checked(void **state)
{
    (void)state;
    static const fault_case list[] = {
        {"f32", "batch=3", BB_SLOT_C, 1, 1, "C(64, 24, 3) is"},
        {"f32", "batch=3 strideb=0 lda=192 stridea=64", BB_SLOT_A, -1, 0, "C(64, 1, 3) is"},
        {"bf16", "batch=30 m=72 n=50", BB_SLOT_C, 1, 1, "C(72, 50, 30) is"},
        {"f64", "order=row ldc=30", BB_SLOT_C, 1, 1, "C(64, 24) is"},
        {"f16", "out_of_place=true beta=1 ldd=72", BB_SLOT_C, -1, 0, "D(64, 24) is"},
        {"f32", "pinned=AC", BB_SLOT_C, 1, 1, "C(64, 24) is"},
    };
    TRY_ALL("gemm", list);
}

static void every_operand_of_an_epilogue_is_checked(void **state)
{
    (void)state;
    static const fault_case list[] = {
        {"bf16", "epilogue=bias", BB_SLOT_bias, 0, 0, "exact pass: C(64, 1)"},
        {"f32", "epilogue=gelu_bias batch=2 stridebias=64", BB_SLOT_bias, 0, 0, "exact pass"},
        {"f16", "epilogue=gelu_aux_bias", BB_SLOT_aux, 1, 1, "aux(64, 24) is"},
        {"f16", "epilogue=relu_aux_bias", BB_SLOT_aux, -1, 1, "aux(64, 24) is"},
        {"bf16", "epilogue=drelu k=161", BB_SLOT_aux, -1, 1, "C(64, 24) is"},
        {"f32", "epilogue=dgelu k=161", BB_SLOT_aux, 1, 0.25, "C(64, 24) is"},
        {"bf16", "epilogue=drelu_bgrad", BB_SLOT_bias, 1, 1, "bias(64) is"},
        {"f32", "epilogue=dgelu_bgrad", BB_SLOT_bias, 1, 0.1, "bias(64) is"},
        {"bf16", "epilogue=bgrada", BB_SLOT_bias, 1, 1, "bias(64) is"},
        {"f64", "epilogue=bgradb transb=T batch=2", BB_SLOT_bias, 1, 1e-9, "bias(24, 2) is"},
    };
    TRY_ALL("gemm", list);
}

static void every_scale_and_amax_is_checked(void **state)
{
    (void)state;
    static const char aux[] = "transa=T ctype=f16 epilogue=gelu_aux auxtype=e4m3 auxscale=scalar "
                              "auxamax=true dscale=scalar amax=true";
    static const fault_case list[] = {
        {"e4m3", "transa=T ascale=scalar bscale=scalar", BB_SLOT_scaleA, 0, 1, "rounding pass"},
        {"e4m3", "transa=T ascale=vector bscale=vector", BB_SLOT_scaleB, 0, 1, "rounding pass"},
        {"e4m3", "transa=T ascale=vec128 bscale=block128", BB_SLOT_scaleA, 2, 0, "C(64, "},
        {"e4m3", "transa=T cscale=scalar beta=0.5", BB_SLOT_scaleC, 0, 1, "rounding pass"},
        {"qqssq", "transa=T dscale=scalar", BB_SLOT_scaleD, 0, 1, "rounding pass"},
        {"qqssq", aux, BB_SLOT_amaxD, 1.2, 0, "amaxD(1, 1) is"},
        {"qqssq", aux, BB_SLOT_amaxAux, 0.8, 0, "amaxAux(1, 1) is"},
        {"qqssq", aux, BB_SLOT_scaleAux, 1.2, 0, "aux("},
    };
    TRY_ALL("gemm", list);
}

static void input_and_output_block_scales_are_checked(void **state)
{
    (void)state;
    static const fault_case list[] = {
        {"mxqqhsq", "transa=T", BB_SLOT_scaleA, 2, 0, "D(64, "},
        {"mxqqhsq", "transa=T m=208 n=136 beta=1", BB_SLOT_scaleOut, 2, 0, "exact pass"},
        {"mxqqhsq", "transa=T epilogue=bias batch=2", BB_SLOT_D, 1, 40, "D(64, 24, 2) is"},
        {"nvoohso", "transa=T", BB_SLOT_scaleB, 2, 0, "pass"},
        {"nvoohso", "transa=T m=224 n=136 k=192 beta=0.5", BB_SLOT_scaleOut, 2, 0, "exact pass"},
        {"nvoohso", "transa=T", BB_SLOT_scaleD, 2, 0, "exact pass"},
        {"nvoohso", "transa=T alpha=100", BB_SLOT_scaleOut, 2, 0, "exact pass"},
        {"e2m1", "transa=T outtype=f16 alpha=30000 fill=zeros", BB_SLOT_C, 1, 1, "exact pass"},
        {"e2m1", "transa=T", BB_SLOT_C, 1, 1, "C(64, 24) is"},
    };
    TRY_ALL("gemm", list);
}

static void a_transform_is_checked(void **state)
{
    (void)state;
    static const fault_case list[] = {
        {"f32", "order=CCR", BB_SLOT_C, 1 + 1e-5, 0, "C(64, 24) is"},
        {"f32", "ctype=bf16 transa=T beta=0.5 batch=2", BB_SLOT_B, 0, 0, "C(64, 24, 2) is"},
        {"i8", "alpha=0.3", BB_SLOT_C, 1, 1, "exact pass"},
    };
    TRY_ALL("transform", list);
}

static void another_activation_is_wrong(void **state)
{
    (void)state;
    planted = (__typeof__(planted)){.epilogue = "relu"};
    expect("gemm", "bf16", "epilogue=gelu", "exact pass");
    planted.epilogue = "default";
    expect("gemm", "bf16", "epilogue=relu", "exact pass");
}

static void an_activation_hides_no_element(void **state)
{
    (void)state;
    for (int64_t column = 0; column < 12; column++) {
        planted = (__typeof__(planted)){BB_SLOT_C, column, -1, 0};
        expect("gemm", "f32", "epilogue=relu beta=1 out_of_place=true", "exact pass");
        expect("gemm", "f32", "epilogue=drelu beta=1 out_of_place=true", "exact pass");
    }
}

int main(int argc, char **argv)
{
    choose_device(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_batch_entry_of_every_layout_is_checked),
        cmocka_unit_test(every_operand_of_an_epilogue_is_checked),
        cmocka_unit_test(every_scale_and_amax_is_checked),
        cmocka_unit_test(input_and_output_block_scales_are_checked),
        cmocka_unit_test(a_transform_is_checked),
        cmocka_unit_test(another_activation_is_wrong),
        cmocka_unit_test(an_activation_hides_no_element),
    };
    return cmocka_run_group_tests(tests, NULL, close_device);
}
