-- Tests a handle's methods for the routines that CBLAS lacks, and for operands that are not plain
-- matrices. Expected values are worked by hand. An element of 99 must be neither read nor written.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local tests, cpu_tests = {}, {}

-- Returns a handle, a function that makes a buffer, and a function that makes a list of buffers.
local function set_up(name, type)
  local device = bb.device(name)
  local function new(contents, other_type)
    return device:buffer(other_type or type, contents)
  end
  local function list(...)
    local buffers = {}
    for index, contents in ipairs { ... } do
      buffers[index] = new(contents)
    end
    return buffers
  end
  return device:handle { impl = name == "cpu" and "reference" or nil }, new, list
end

-- Appends the real and imaginary parts of a number, a buffer, or nested lists of them.
local function parts(value, into)
  if type(value) == "userdata" or type(value) == "table" then
    for _, item in ipairs(type(value) == "table" and value or value:totable()) do
      parts(item, into)
    end
    return into
  end
  local real, imaginary = tonumber(value), 0
  if not real then
    real, imaginary = value:match "^(.*%d)([+-].*)i$"
    imaginary = imaginary or value:sub(1, -2)
  end
  table.move({ tonumber(real or 0), assert(tonumber(imaginary)) }, 1, 2, #into + 1, into)
  return into
end

local function near(got, expected)
  lu.assertAlmostEquals(parts(got, {}), parts(expected, {}), 1e-4)
end

-- Returns a function that calls a method, and asserts that it raises an error with a given message.
local function error_of(blas, method)
  return function(message, ...)
    lu.assertErrorMsgContains(message, blas[method], blas, ...)
  end
end

function tests.iamin_finds_the_first_smallest_sum_of_magnitudes(name)
  local blas, new = set_up(name, "f32")
  local x = new { 5, -2, 4, 2, 3 }
  lu.assertEquals({ blas:isamin(5, x, 1), blas:isamin(3, x, 2) }, { 2, 3 })
  lu.assertEquals({ blas:isamin(0, x, 1), blas:isamin(5, x, -1) }, { 0, 0 })
  lu.assertEquals({ blas:iaminex(5, x, "f32", 1), blas:iamaxex(5, x, "f32", 1) }, { 2, 1 })
  lu.assertEquals(blas:izamin(2, new({ "3+4i", 6 }, "cf64"), 1), 2)
end

function tests.ex_forms_take_their_types_as_arguments(name)
  for _, T in ipairs { "f32", "f64" } do
    local blas, new = set_up(name, T)
    local x, y = new { 2, -3, 6 }, new { 1, 2, 4 }
    near({ blas:asumex(3, x, T, 1, T, T), blas:nrm2ex(3, x, T, 1, T, T) }, { 11, 7 })
    near(blas:dotex(3, x, T, 1, y, T, 1, T, T), 20)
    blas:axpyex(3, 2, T, x, T, 1, y, T, 1, T)
    blas:scalex(2, -1, T, x, T, 2, T)
    blas:swapex(3, x, T, 1, y, T, 1)
    near({ x, y }, { { 5, -4, 16 }, { -2, -3, -6 } })
    blas:copyex(2, x, T, 2, y, T, 1)
    near(y, { 5, 16, -6 })
    blas:rotex(1, x, T, 1, y, T, 1, 0.6, 0.8, T, T)
    near({ x, y }, { { 7, -4, 16 }, { -1, 16, -6 } })
  end
end

function tests.only_dotcex_conjugates_x(name)
  local T = "cf32"
  local blas, new = set_up(name, T)
  local x, y = new { "1+2i", 3 }, new { "2+1i", "1i" }
  near(blas:dotex(2, x, T, 1, y, T, 1, T, T), "8i")
  near(blas:dotcex(2, x, T, 1, y, T, 1, T, T), 4)
end

function tests.crot_conjugates_s_for_y(name)
  local blas, new = set_up(name, "cf32")
  local x, y = new { 5, "5i" }, new { 10, 0 }
  blas:crot(2, x, 1, y, 1, 0.6, "0.8i")
  near({ x, y }, { { "3+8i", "3i" }, { "6+4i", -4 } })
end

function tests.rotg_returns_r_z_c_and_s(name)
  local blas = set_up(name, "f64")
  near({ blas:drotg(4, 3) }, { 5, 0.6, 0.8, 0.6 })
  near({ blas:srotg(3, 4) }, { 5, 1 / 0.6, 0.6, 0.8 })
  local r, _, c, s = blas:zrotg(3, "4i")
  near({ r, c, s }, { 5, 0.6, "-0.8i" })
end

function tests.rotmg_makes_a_param_with_which_rotm_zeroes_y(name)
  local blas, new = set_up(name, "f64")
  local d1, d2, x1, param = blas:drotmg(2, 1, 2, 1)
  near({ d1, d2, x1, param[1], param[3], param[4] }, { 16 / 9, 8 / 9, 2.25, 0, -0.5, 0.25 })
  local x, y = new { 2, 4 }, new { 1, 8 }
  blas:drotm(2, x, 1, y, 1, param)
  near({ x, y }, { { 2.25, 6 }, { 0, 6 } })
end

function tests.the_flag_of_rotm_says_which_of_param_is_read(name)
  local blas, new = set_up(name, "f32")
  local by_flag = { [-2] = { 1, 10 }, [-1] = { 42, 53 }, [0] = { 41, 13 }, [1] = { 12, 49 } }
  for flag, expected in pairs(by_flag) do
    local x, y = new { 1 }, new { 10 }
    blas:srotm(1, x, 1, y, 1, { flag, 2, 3, 4, 5 })
    near({ x, y }, expected)
  end
end

function tests.complex_symmetric_routines_do_not_conjugate(name)
  local blas, new = set_up(name, "cf64")
  local A, x, y = new { "1i", 99, "2i", 3 }, new { 1, "1i" }, new { 1, 2 }
  blas:zsymv("U", 2, 1, A, 2, x, 1, 1, y, 1)
  near(y, { "-1+1i", "2+5i" })
  blas:zsyr("U", 2, 2, x, 1, A, 2)
  near(A, { "2+1i", 99, "4i", 1 })
  blas:zsyr2("U", 2, 1, x, 1, new { 2, "3i" }, 1, A, 2)
  near(A, { "6+1i", 99, "9i", -5 })
end

function tests.syrkx_and_herkx_update_one_triangle(name)
  local blas, new = set_up(name, "f32")
  local A, C = new { 1, 2, 3, 4, 5, 6 }, new { 1, 1, 99, 1 }
  local B = new { 1, 2, 6, 8, -5, -6 } -- B = A diag(1, 2, -1), so that A B^T is symmetric.
  blas:ssyrkx("L", "N", 2, 3, 1, A, 2, B, 2, 2, C, 2)
  near(C, { -4, -2, 99, 2 })
  C = new({ 1, 99, 1, 1 }, "cf32")
  blas:cherkx("U", "N", 2, 1, 1, new({ 1, "2i" }, "cf32"), 2, new({ 3, "6i" }, "cf32"), 2, 1, C, 2)
  near(C, { 4, 99, "1-6i", 13 })
end

function tests.gemm3m_gives_the_complex_product(name)
  local blas, new = set_up(name, "cf64")
  local C = new { 1, 1 }
  blas:zgemm3m("C", "N", 1, 2, 2, 1, new { "1+1i", 2 }, 2, new { 1, "1i", "2i", 3 }, 2, "1i", C, 1)
  near(C, { "1+2i", "8+3i" })
end

function tests.geam_adds_a_transpose_and_dgmm_scales_rows_or_columns(name)
  local blas, new = set_up(name, "f64")
  local A, C = new { 1, 2, 3, 4, 5, 6 }, new(6)
  blas:dgeam("N", "T", 2, 3, 1, A, 2, 10, A, 3, C, 2)
  near(C, { 11, 42, 23, 54, 35, 66 })
  blas:ddgmm("L", 2, 3, A, 2, new { 2, 99, -1 }, 2, C, 2)
  near(C, { 2, -2, 6, -4, 10, -6 })
  blas:ddgmm("R", 2, 3, A, 2, new { 1, 0, -2 }, 1, C, 2)
  near(C, { 1, 2, 0, 0, -10, -12 })
end

function tests.tpttr_and_trttp_move_a_triangle_column_by_column(name)
  local blas, new = set_up(name, "f32")
  local A, AP = new(9):fill(99), new(6)
  blas:stpttr("L", 3, new { 1, 2, 3, 4, 5, 6 }, A, 3)
  near(A, { 1, 2, 3, 99, 4, 5, 99, 99, 6 })
  blas:strttp("U", 3, new { 1, 2, 3, 4, 5, 6, 7, 8, 9 }, 3, AP)
  near(AP, { 1, 4, 5, 7, 8, 9 })
end

function tests.band_and_packed_matrices_are_stored_as_in_blas(name)
  local blas, new = set_up(name, "f64")
  local y, x = new(3), new { 1, 10, 100 }
  local band = new { 99, 1, 3, 2, 4, 6, 5, 7, 99, 8, 99, 99 } -- [1 2 0 0; 3 4 5 0; 0 6 7 8]
  blas:dgbmv("N", 3, 4, 1, 1, 1, band, 3, new { 1, 10, 100, 1000 }, 1, 0, y, 1)
  near(y, { 21, 543, 8760 })
  blas:dtpmv("U", "N", "N", 3, new { 1, 2, 3, 4, 5, 6 }, x, 1)
  near(x, { 421, 530, 600 })
end

function tests.a_negative_increment_starts_from_the_far_end(name)
  local blas, new = set_up(name, "f32")
  local A, x, y = new { 1, 2, 3, 4, 5, 6 }, new { 1, 10, 100 }, new { 0, 99, 0 }
  blas:sgemv("N", 2, 3, 1, A, 2, x, -1, 0, y, -2)
  near(y, { 246, 99, 135 })
  near(blas:dotex(3, A, "f32", -2, x, "f32", 1, "f32", "f32"), 135)
end

function tests.a_64_bit_variant_gives_the_same_answer(name)
  local blas, new = set_up(name, "f64")
  local x, y = new { 3, -1, 2 }, new { 1, 1, 1 }
  blas:daxpy_64(3, 2, x, 1, y, 1)
  near({ y, blas:idamin_64(3, x, 1), blas:ddot_64(3, x, 1, x, 1) }, { { 7, -1, 5 }, 2, 14 })
end

function tests.a_batch_of_gemv_takes_pointer_arrays_or_strides(name)
  local blas, new, list = set_up(name, "f32")
  local A, y = list({ 1, 2, 3, 4, 5, 6 }, { 6, 5, 4, 3, 2, 1 }), list({ 1, 2 }, { 3, 4 })
  blas:sgemvbatched("N", 2, 3, 1, A, 2, list({ 1, 0, 1 }, { 0, 2, 0 }), 1, 10, y, 1, 2)
  near(y, { { 16, 28 }, { 38, 46 } })
  y = new { 0, 0, 0, 99, 0, 0, 0 } -- Both batch entries share one A.
  blas:sgemvstridedbatched("T", 2, 3, 1, A[1], 2, 0, new { 1, 1, 1, -1 }, 1, 2, 0, y, 1, 4, 2)
  near(y, { 3, 7, 11, 99, -1, -1, -1 })
end

function tests.a_batch_of_gemm_takes_pointer_arrays_or_strides(name)
  local blas, new, list = set_up(name, "f64")
  local A, B, C = list({ 1, 2 }, { 3, 4 }), list({ 1, 2, 3 }, { 1, 0, -1 }), list(6, 6)
  blas:dgemmbatched("N", "N", 2, 3, 1, 1, A, 2, B, 1, 0, C, 2, 2)
  near(C, { { 1, 2, 2, 4, 3, 6 }, { 3, 4, 0, 0, -3, -4 } })
  A, C = new { 1, 2, 3, 4, 5, 6, 6, 5, 4, 3, 2, 1 }, new { 1, 1, 99, 99, 2, 2 }
  blas:dgemmstridedbatched("N", "N", 2, 1, 3, 1, A, 2, 6, B[1], 3, 0, 1, C, 2, 4, 2)
  near(C, { 23, 29, 99, 99, 22, 16 })
end

-- Calls a grouped GEMM. The first group has one product of 2 x 1 x 3. The second has two products
-- of 1 x 2 x 2, with A transposed.
local function call_groups(blas, list, C)
  local A = list({ 1, 2, 3, 4, 5, 6 }, { 1, 2 }, { 3, 4 })
  local B = list({ 1, 0, 1 }, { 1, 1, 0, 1 }, { 1, 0, 1, -1 })
  local transa, transb, m, n, k = { "N", "T" }, { "N", "N" }, { 2, 1 }, { 1, 2 }, { 3, 2 }
  local alpha, beta, lda, ldb, ldc, sizes = { 1, 2 }, { 0, 1 }, { 2, 2 }, k, m, { 1, 2 }
  blas:dgemmgroupedbatched(transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc, 2, sizes)
  return C
end

function tests.each_group_has_its_own_shape_and_scalars(name)
  local blas, _, list = set_up(name, "f64")
  local C = call_groups(blas, list, list({ 7, 7 }, { 10, 20 }, { 30, 40 }))
  near(C, { { 6, 8 }, { 16, 24 }, { 36, 38 } })
end

function tests.trsmbatched_solves_each_batch_entry(name)
  local blas, _, list = set_up(name, "f64")
  local A, B = list({ 2, 1, 99, 4 }, { 1, 3, 99, 2 }), list({ 2, 9 }, { 1, 1 })
  blas:dtrsmbatched("L", "L", "N", "N", 2, 1, 2, A, 2, B, 2, 2)
  near(B, { { 2, 4 }, { 2, -2 } })
end

function tests.getrs_and_getri_use_the_factors_and_pivots_of_getrf(name)
  local blas, new, list = set_up(name, "f64")
  local A, P, info = list({ 1, 2, 3, 4 }, { 4, 2, 2, 3 }), new(4, "i32"), new({ 7, 7 }, "i32")
  blas:dgetrfbatched(2, A, 2, P, info, 2)
  near({ A, P, info }, { { 2, 0.5, 4, 1 }, { 4, 0.5, 2, 2 }, { 2, 2, 1, 2 }, { 0, 0 } })
  local B, C = list({ 7, 10 }, { 2, -1 }), list(4, 4)
  lu.assertEquals(blas:dgetrsbatched("N", 2, 1, A, 2, P, B, 2, 2), 0)
  near(B, { { 1, 2 }, { 1, -1 } })
  blas:dgetribatched(2, A, 2, P, C, 2, info, 2)
  near(C, { { -2, 1, 1.5, -0.5 }, { 0.375, -0.25, -0.25, 0.5 } })
end

function tests.getrf_swaps_no_rows_without_p_and_reports_a_zero_pivot(name)
  local blas, new, list = set_up(name, "f32")
  local A, info = list({ 1, 2, 3, 4 }, { 1, 2, 2, 4 }), new(2, "i32")
  blas:sgetrfbatched(2, A, 2, false, info, 2)
  near({ A[1], info }, { { 1, 2, 3, -2 }, { 0, 2 } })
end

function tests.getrs_and_getri_swap_no_rows_without_p(name)
  local blas, new, list = set_up(name, "f64")
  local A, B, C = list { 1, 2, 3, -2 }, list { 7, 10 }, list(4)
  lu.assertEquals(blas:dgetrsbatched("N", 2, 1, A, 2, false, B, 2, 1), 0)
  blas:dgetribatched(2, A, 2, false, C, 2, new(1, "i32"), 1)
  near({ B, C }, { { 1, 2 }, { -2, 1, 1.5, -0.5 } })
end

function cpu_tests.info_may_adjoin_the_pivots_but_not_overlap_them(name)
  local blas, new, list = set_up(name, "f64")
  local A, P = list { 1, 0, 0, 1 }, new({ 1, 2, 7 }, "i32")
  error_of(blas, "dgetribatched")("info must not overlap P", 2, A, 2, P, list(4), 2, P:view(1), 1)
  error_of(blas, "dgetrfbatched")("info must not overlap P", 2, A, 2, P, P, 1)
  blas:dgetrfbatched(2, A, 2, P, P:view(2), 1)
  near(P, { 1, 2, 0 })
end

function cpu_tests.the_reference_ignores_what_blas_does(name)
  local blas, new = set_up(name, "cf32")
  local A, y = new { "2+3i" }, new(1)
  blas:chemv("U", 1, 1, A, 1, new { 1 }, 1, 0, y, 1)
  blas:cher("U", 1, 0, y, 1, A, 1)
  blas:cgemv("N", 1, 1, 0, new { 0 / 0 }, 1, A, 1, 3, y, 1)
  near({ A, y }, { "2+3i", 6 })
end

function tests.matinv_inverts_and_keeps_a(name)
  local blas, new, list = set_up(name, "f64")
  local A, inverse, info = list { 1, 2, 3, 4 }, list(4), new({ 7 }, "i32")
  blas:dmatinvbatched(2, A, 2, inverse, 2, info, 1)
  near({ A, inverse, info }, { { 1, 2, 3, 4 }, { -2, 1, 1.5, -0.5 }, 0 })
end

function tests.geqrf_stores_r_and_reflectors_as_lapack_does(name)
  local blas, _, list = set_up(name, "f64")
  local A, tau = list { 3, 4, 0, -1, 7, 12 }, list(2)
  lu.assertEquals(blas:dgeqrfbatched(3, 2, A, 3, tau, 1), 0)
  near({ A, tau }, { { -5, 0.5, 0, -5, -13, 2 / 3 }, { 1.6, 18 / 13 } })
end

function tests.gels_fits_a_line_to_three_points(name)
  local blas, new, list = set_up(name, "f64")
  local A, C, info = list { 1, 1, 1, 0, 1, 2 }, list { 6, 0, 0 }, new(1, "i32")
  lu.assertEquals(blas:dgelsbatched("N", 3, 2, 1, A, 3, C, 3, info, 1), 0)
  near({ C[1]:get(1), C[1]:get(2), info }, { 5, -3, 0 })
end

function tests.a_buffer_one_element_short_is_refused(name)
  local blas, new, list = set_up(name, "f64")
  local x, y = new(8), new(8)
  error_of(blas, "dtbmv")("A holds 5 elements", "U", "N", "N", 3, 1, new(5), 2, x, 1)
  error_of(blas, "dtpmv")("AP holds 5 elements", "U", "N", "N", 3, new(5), x, 1)
  local refuses = error_of(blas, "dgemvstridedbatched")
  refuses("A holds 13 elements", "N", 2, 3, 1, new(13), 2, 8, x, 1, 3, 0, y, 1, 2, 2)
  refuses = error_of(blas, "dgemvbatched")
  refuses("A holds 5 elements", "N", 2, 3, 1, list(6, 5), 2, list(3, 3), 1, 0, list(2, 2), 1, 2)
  lu.assertErrorMsgContains("C holds 1 element", call_groups, blas, list, list(2, 2, 1))
end

function tests.lists_types_and_the_number_of_arguments_are_checked(name)
  local blas, new, list = set_up(name, "f64")
  local A, P, info = list(4, 4), new(4, "i32"), new(2, "i32")
  local refuses = error_of(blas, "dgetrfbatched")
  refuses("A must be a list of 2 buffers", 2, list(4), 2, P, info, 2)
  refuses("A must be a list of 2 buffers", 2, A[1], 2, P, info, 2)
  refuses("A must be a buffer of f64 (got f32)", 2, { A[1], new(4, "f32") }, 2, P, info, 2)
  refuses("P must be a buffer of i32 (got f64)", 2, A, 2, new(4), info, 2)
  refuses("P holds 3 elements", 2, A, 2, new(3, "i32"), info, 2)
  refuses("info holds 1 element", 2, A, 2, P, new(1, "i32"), 2)
  refuses("takes 6 arguments (n, A, lda, P, info, batch), but got 5", 2, A, 2, P, info)
  error_of(blas, "drotg")("takes 2 arguments (a, b), but got 4", 3, 4, 0, 0)
  error_of(blas, "drotm")("param must be a list of 5 numbers", 1, A[1], 1, A[2], 1, { -1, 1 })
  error_of(blas, "iaminex")("x must be a buffer of f32 (got f64)", 4, A[1], "f32", 1)
  lu.assertErrorMsgContains("C must be a list of 3 buffers", call_groups, blas, list, list(2, 2))
end

function cpu_tests.a_pivot_that_names_no_row_is_refused(name)
  local blas, new, list = set_up(name, "f64")
  local A, info = list { 2, 0.5, 4, 1 }, new(1, "i32")
  for _, pivots in ipairs { { 3, 2 }, { 1, 0 }, { -1, 2 } } do
    local P, message = new(pivots, "i32"), "of P must be a row from 1 to n"
    error_of(blas, "dgetrsbatched")(message, "N", 2, 1, A, 2, P, list(2), 2, 1)
    error_of(blas, "dgetribatched")(message, 2, A, 2, P, list(4), 2, info, 1)
  end
end

function tests.a_call_does_not_depend_on_the_calls_before_it(name)
  local blas, new = set_up(name, "f64")
  local A, x, y = new { 1, 2, 3, 4, 5, 6 }, new { 1, 10, 100 }, new(2)
  local refuses = error_of(blas, "dgemv")
  for _ = 1, 2 do
    blas:dgemv("N", 2, 3, 1, A, 2, x, 1, 0, y, 1)
    blas:dgemv("N", 2, 3, 1, A, 2, x, 1, 1, y, 1)
    for _ = 1, 2 do
      refuses("A holds 5 elements", "N", 2, 3, 1, new(5), 2, x, 1, 0, y, 1)
    end
    for _ = 1, 2 do
      refuses("lda=1 is too small", "N", 2, 3, 1, A, 1, x, 1, 0, y, 1)
    end
    near(y, { 1062, 1284 })
    blas:dgemv("T", 1, 2, 1, A, 1, x, 1, 0, y, 1)
    near(y, { 1, 2 })
    refuses("y holds 2 elements", "T", 2, 3, 1, A, 2, x, 1, 0, y, 1)
  end
end

function tests.a_batch_does_not_depend_on_the_batches_before_it(name)
  local blas, new, list = set_up(name, "f64")
  local P, info = new(4, "i32"), new(2, "i32")
  for _ = 1, 2 do
    lu.assertError(call_groups, blas, list, list(2, 2, 1))
    near(call_groups(blas, list, list(2, 2, 2)), { { 6, 8 }, { 6, 4 }, { 6, -2 } })
    local A, B = list { 1, 2, 3, 4 }, list({ 1, 2, 3, 4 }, { 4, 2, 2, 3 })
    blas:dgetrfbatched(2, A, 2, false, info, 1)
    blas:dgetrfbatched(2, B, 2, P, info, 2)
    near({ A, B }, { { 1, 2, 3, -2 }, { 2, 0.5, 4, 1 }, { 4, 0.5, 2, 2 } })
  end
end

support.on_both("routine_call", tests)
support.on_cpu("routine_call_reference", cpu_tests)
