-- Tests how a sweep's description is expanded into cases. Nothing is measured here.
local bb = require "blasbench"
local expand = require "blasbench.sweep.expand"
local identity = require "blasbench.schema.identity"
local keys = require "blasbench.schema.keys"
local lu = require "luaunit"
local result_fields = require "blasbench.schema.result_fields"
local support = require "support"

local column = support.column
local tests = {}

local function plan(spec)
  return column(expand.cases(spec, { device = 0, routine = "gemm" }), "row")
end

local function refused(message, spec)
  lu.assertErrorMsgContains(message, plan, spec)
end

function tests.lists_are_axes_in_a_fixed_order()
  local rows = plan { transa = { "N", "t" }, size = { 2, 2 ^ 2 }, type = "d" }
  lu.assertEquals(column(rows, "m"), { 2, 2, 4, 4 })
  lu.assertEquals(column(rows, "transa"), { "N", "T", "N", "T" })
  lu.assertEquals(math.type(rows[4].size), "integer")
end

function tests.rows_spell_a_case_one_way_with_defaults_filled_in()
  local row = plan { routine = "sgemm", size = 64, k = 5, transa = "T" }[1]
  lu.assertEquals({
    row.routine,
    row.type,
    row.impl,
    row.m,
    row.n,
    row.k,
    row.lda,
    row.ldb,
    row.ldc,
    row.alpha,
    row.beta,
  }, { "gemm", "f32", "cublas", 64, 64, 5, 5, 5, 64, 1, 0 })
  local same =
    plan { type = "sss", m = 64, n = 64, k = 5, transa = "T", alpha = "1+0i", seed = 9 }[1]
  lu.assertEquals(identity.case(same), identity.case(row))
  lu.assertNotEquals(identity.case(plan { size = 64, k = 5 }[1]), identity.case(row))
end

function tests.types_have_their_stated_meanings()
  local function types(spec)
    spec.size = 1
    local row = plan(spec)[1]
    return table.concat(
      { row.type, row.atype, row.btype, row.ctype, row.outtype, row.compute, row.impl },
      " "
    )
  end
  lu.assertEquals(types { type = "h" }, "f16 f16 f16 f16 f16 f32 cublas")
  lu.assertEquals(types { routine = "hgemm" }, "hhh f16 f16 f16 f16 f16 cublas")
  lu.assertEquals(types { type = "tst" }, "bf16 bf16 bf16 bf16 bf16 f32 cublas")
  lu.assertEquals(types { type = "i8" }, "i8 i8 i8 i32 i32 i32 cublas")
  lu.assertEquals(types { type = "e4m3" }, "e4m3 e4m3 e4m3 bf16 bf16 f32 cublaslt")
  lu.assertEquals(
    types { type = "e4m3", outtype = "e4m3" },
    "qqssq e4m3 e4m3 bf16 e4m3 f32 cublaslt"
  )
  lu.assertEquals(types { type = "f16", ctype = "f32" }, "hss f16 f16 f32 f32 f32 cublas")
  lu.assertEquals(types { compute = "32F_FAST_TF32" }, "tf32 f32 f32 f32 f32 tf32 cublas")
  lu.assertEquals(types { atype = "bf16", outtype = "f32" }, "tss bf16 bf16 f32 f32 f32 cublas")
end

function tests.functions_see_each_other_the_vars_and_the_defaults()
  local rows = plan {
    vars = { tokens = { 1, 64 } },
    size = 10,
    n = function(case)
      return case.tokens * 2
    end,
    ldc = function(case)
      return case.lda + case.n
    end,
    label = function(case)
      return case.transa .. case.k .. case.type
    end,
  }
  lu.assertEquals(column(rows, "ldc"), { 12, 138 })
  lu.assertEquals({ rows[2].tokens, rows[2].label }, { 64, "N10f32" })
  refused("needs its own result", {
    size = 1,
    m = function(c)
      return c.n
    end,
    n = function(c)
      return c.m
    end,
  })
  refused("the function for m returned nothing", { size = 1, m = function() end })
end

function tests.cases_go_together_and_where_filters_before_arguments_are_validated()
  local rows = plan {
    cases = { { m = 1, n = 2 }, { m = 3, n = { 4, 5 } }, { m = 99, n = 1 } },
    k = 7,
    lda = 8,
    where = function(case)
      return case.m <= case.lda
    end,
  }
  lu.assertEquals(column(rows, "n"), { 2, 4, 5 })
end

function tests.an_axis_that_a_routine_lacks_does_not_repeat_it()
  local rows = plan { routine = { "gemm", "axpy" }, size = 4, transa = { "N", "T" } }
  lu.assertEquals(column(rows, "routine"), { "gemm", "gemm", "axpy" })
end

function tests.a_function_does_not_see_keys_that_the_routine_lacks()
  local rows = plan {
    routine = { "gemm", "axpy" },
    size = 4,
    where = function(case)
      return case.k
    end,
  }
  lu.assertEquals(column(rows, "routine"), { "gemm" })
end

function tests.a_size_that_sets_nothing_does_not_repeat_a_case()
  lu.assertEquals(#plan { size = { 8, 16 }, m = 4, n = 4, k = 4 }, 1)
  local function double(case)
    return 2 * case.size
  end
  lu.assertEquals(column(plan { size = { 8, 16 }, m = double, n = 4, k = 4 }, "size"), { 8, 16 })
end

function tests.errors_name_their_cause_and_the_remedy()
  refused("unknown key 'tranas'; did you mean trans", { size = 1, tranas = "T" })
  refused("unknown key 'dtype'; did you mean type?", { size = 1, dtype = "f32" })
  refused("unknown key 'mm'", { size = 1, cases = { { mm = 1 } } })
  refused("unknown routine 'gem'; did you mean gemm or gemv?", { routine = "gem", size = 1 })
  refused("unknown type 'quad'; use one of f32", { type = "quad", size = 1 })
  refused(
    "unknown impl 'mkl'; use one of cublas, cublaslt, cblas, reference",
    { impl = "mkl", size = 1 }
  )
  refused("size must be a whole number, 0 or more (got -4)", { size = { 4, -4 } })
  refused("k must be a whole number, 0 or more (got 2.5)", { size = 1, k = 2.5 })
  refused("k is missing; give it, or size", { m = 1, n = 1 })
  refused(
    "lda=4 is too small: A is stored with 5 rows, so lda must be at least 5",
    { size = 5, lda = 4 }
  )
  refused("incx is not an argument of gemm, which has transa, transb, m", { size = 1, incx = 2 })
  refused("seconds is for mode=sustained", { size = 1, seconds = 2 })
  refused(
    "its type is f32; for other types, use routine=gemm",
    { routine = "sgemm", type = "d", size = 1 }
  )
  refused("alpha is passed as f16, so it must be finite", { type = "hhh", size = 1, alpha = 1e5 })
  refused(
    "beta is passed as i32, so it must be a whole number",
    { type = "i8", size = 1, beta = 0.5 }
  )
  refused("device must be a GPU's number", { size = 1, device = "gpu" })
  refused("its type is hhh", { routine = "hgemm", type = "hsh", size = 1 })
  refused("bb.range reads such a string", { size = "8:32:x2" })
  refused("such as { { m = 1", { cases = { m = 8, n = 8, k = 8 } })
  refused("vars belongs to the sweep", { cases = { { size = 8, vars = {} } } })
  lu.assertErrorMsgContains("for a list", bb.options, { size = { 256, 512, 1024 } })
  refused("check must be true or false", { size = 1, check = "no" })
  refused("size must be a list of one or more values", { size = {} })
  refused("vars: noise is a name that rows already use", { size = 1, vars = { noise = 1 } })
  refused(
    "more than a million cases",
    { m = bb.range "1:1000", n = bb.range "1:1000", k = { 1, 2 } }
  )
  lu.assertErrorMsgContains("run measures one case", bb.run, { routine = "gemm", size = { 1, 2 } })
end

function tests.no_argument_shares_a_name_with_a_key_of_the_engine_or_a_field()
  local seen = {}
  local results = column(result_fields.list, "name")
  for _, list in ipairs { keys.names, results, keys.sweep_controls } do
    for _, name in ipairs(list) do
      -- Only `vars` may occur twice, because it has one meaning: a sweep declares its variables
      -- there, and a row lists their names.
      lu.assertTrue(not seen[name] or name == "vars", name)
      seen[name] = true
    end
  end
  for _, routine in ipairs(bb.routines) do
    for _, argument in ipairs(routine.arguments) do
      local group = keys.by_name[argument.name] and keys.by_name[argument.name].group
      if argument.kind == "key" then
        lu.assertStrContains("type flag dimension step layout lt", group)
      elseif group then -- For example, c is a key of rot but an output of rotg.
        lu.assertTrue(routine.has[argument.name] or argument.kind == "out", argument.name)
      else
        lu.assertNil(seen[argument.name], argument.name)
      end
    end
  end
end

function tests.ranges_and_lists_are_read()
  lu.assertEquals(bb.range "64:256:64", { 64, 128, 192, 256 })
  lu.assertEquals(bb.range "1Ki:1Mi:x32", { 1024, 32768, 1048576 })
  lu.assertEquals(bb.range "1:1000:x10", { 1, 10, 100, 1000 })
  lu.assertEquals(bb.range "3:1:-1, 7,1e3", { 3, 2, 1, 7, 1000 })
  lu.assertEquals(bb.range "0.1:0.3:0.1", { 0.1, 0.2, 0.3 })
  lu.assertEquals(bb.range "N,1+2i,e4m3,16F,false", { "N", "1+2i", "e4m3", "16F", false })
  for _, endless in ipairs { "1:9:0", "9:1", "0:9:x2", "1:9:x1", "1:1:0" } do
    lu.assertErrorMsgContains("never reach its end", bb.range, endless)
  end
  lu.assertErrorMsgContains("more than a million", bb.range, "1:1Ti")
  lu.assertErrorMsgContains("write FIRST:LAST", bb.range, "1:9:*2")
  lu.assertErrorMsgContains("stray comma", bb.range, "1,,2")
end

support.on_cpu("sweep", tests)
