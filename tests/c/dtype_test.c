/* Tests the number formats, and numbers as text. The expected codes are from IEEE 754, and from the
 * OCP's specifications of 8-bit and microscaling formats. */
#include "tests/c/support.h"

static uint64_t code_of(bb_type type, double value)
{
    return bb_encode(type, bb_complex(value, 0)).re;
}

static double value_of(bb_type type, uint64_t code)
{
    return bb_decode(type, (bb_bits){code, 0}).re;
}

static void values_have_their_published_codes(void **state)
{
    (void)state;
    static const struct {
        bb_type type;
        double value;
        uint64_t code;
    } known[] = {
        {BB_F16, 1, 0x3c00},        {BB_F16, -2, 0xc000},
        {BB_F16, 65504, 0x7bff},    {BB_F16, 0x1p-24, 1},
        {BB_F16, INFINITY, 0x7c00}, {BB_BF16, 1, 0x3f80},
        {BB_BF16, 0x1p-133, 1},     {BB_E4M3, 448, 0x7e},
        {BB_E4M3, 1, 0x38},         {BB_E4M3, 0x1p-9, 1},
        {BB_E5M2, 57344, 0x7b},     {BB_E5M2, 0x1p-16, 1},
        {BB_E2M1, 0.5, 1},          {BB_E2M1, 3, 5},
        {BB_E2M1, -6, 0xf},         {BB_I8, -128, 0x80},
        {BB_I32, -1, 0xffffffff},   {BB_F32, 1.5, 0x3fc00000},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        assert_int_equal(code_of(known[i].type, known[i].value), known[i].code);
        assert_true(value_of(known[i].type, known[i].code) == known[i].value);
    }
}

static void halfway_values_round_to_the_even_code(void **state)
{
    (void)state;
    static const bb_type types[] = {BB_F16, BB_BF16, BB_E4M3, BB_E5M2, BB_E2M1};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        for (uint64_t code = 0; code < bb_format_of(types[i]).largest; code++) {
            double middle = (value_of(types[i], code) + value_of(types[i], code + 1)) / 2;
            assert_int_equal(code_of(types[i], middle), code + code % 2);
            assert_int_equal(code_of(types[i], nextafter(middle, 0)), code);
            assert_int_equal(code_of(types[i], nextafter(middle, INFINITY)), code + 1);
        }
    }
}

static void f32_rounds_as_the_processor_does(void **state)
{
    (void)state;
    for (uint64_t i = 0; i < 100000; i++) {
        double value = ldexp(2 * bb_fraction(bb_hash(1, i)) - 1, (int)(i % 280) - 153);
        assert_true(bb_round(BB_F32, bb_complex(value, 0)).re == (float)value);
    }
}

static void overflow_is_infinite_or_saturates(void **state)
{
    (void)state;
    assert_int_equal(code_of(BB_F16, 65520), 0x7c00);
    assert_int_equal(code_of(BB_F32, -1e300), 0xff800000);
    assert_int_equal(code_of(BB_E4M3, 1e9), 0x7e);
    assert_int_equal(code_of(BB_E2M1, 7), 0x7);
    assert_int_equal(code_of(BB_I8, -300), 0x80);
}

static void an_expected_value_is_clamped_but_not_rounded(void **state)
{
    (void)state;
    assert_true(bb_saturate(BB_I8, bb_complex(-127.5, 0)).re == -127.5);
    assert_true(bb_saturate(BB_I8, bb_complex(-130, 0)).re == -128);
    assert_true(bb_saturate(BB_E4M3, bb_complex(500, 0)).re == 448);
    assert_true(bb_saturate(BB_F16, bb_complex(1e6, 0)).re == 1e6);
}

static void poison_is_nan_in_every_format_that_has_one(void **state)
{
    (void)state;
    static const bb_type types[] = {BB_F16, BB_BF16, BB_F32, BB_F64, BB_CF32, BB_E4M3, BB_E5M2};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        assert_true(isnan(bb_decode(types[i], bb_poison(types[i])).re));
}

static void complex_text_is_read_and_written(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"1+2i", "1+2i"}, {"-i", "0-1i"}, {"0.1", "0.1+0i"}, {"1e-3-2.5i", "0.001-2.5i"}};
    bb_number number;
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        assert_true(bb_number_parse(pairs[i][0], &number));
        assert_string_equal(bb_number_text(number, true).text, pairs[i][1]);
    }
    static const char *const bad[] = {"", "+", "1+", "1+2", "2i+1", "1,5", "1+2ii", "x"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(bb_number_parse(bad[i], &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_have_their_published_codes),
        cmocka_unit_test(halfway_values_round_to_the_even_code),
        cmocka_unit_test(f32_rounds_as_the_processor_does),
        cmocka_unit_test(overflow_is_infinite_or_saturates),
        cmocka_unit_test(an_expected_value_is_clamped_but_not_rounded),
        cmocka_unit_test(poison_is_nan_in_every_format_that_has_one),
        cmocka_unit_test(complex_text_is_read_and_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
