-- Tests the methods of a list of rows: filter, sort, group, pivot, and printing as a table.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local column = support.column
local tests = {}

local function sample()
  return bb.load "tests/data/record-1.jsonl"
end

local function made_up()
  return bb.results {
    { type = "f32", size = 1, status = "ok", gflops = 1500, time_us = 3 },
    { type = "f64", size = 1, status = "wrong", flops = 1 },
    { type = "f32", size = 20, status = "ok", gflops = 20000, time_us = 1 },
    { type = "f64", size = 20, status = "ok", gflops = 750, time_us = 2 },
  }
end

function tests.filter_takes_values_lists_or_a_function()
  local rows = made_up()
  lu.assertEquals(column(rows:filter { type = "sss" }, "size"), { 1, 20 })
  lu.assertEquals(#rows:filter { size = { 1, 20 }, status = "ok" }, 3)
  lu.assertEquals(#rows:filter(function(row)
    return row.size > 1
  end), 2)
  lu.assertErrorMsgContains(
    "unknown field 'sise'; did you mean size?",
    rows.filter,
    rows,
    { sise = 1 }
  )
end

function tests.a_row_that_is_not_ok_never_wins_a_ranking()
  local rows = made_up()
  lu.assertEquals(column(rows:sort "-gflops", "gflops"), { 20000, 1500, 750 })
  lu.assertEquals(column(rows:sort "time_us", "time_us"), { 1, 2, 3 })
  lu.assertEquals(rows:sort "flops"[4].status, "wrong")
  lu.assertEquals(column(rows:sort("-size", "type"), "time_us"), { 1, 2, 3 })
  lu.assertEquals(rows[1].gflops, 1500)
end

function tests.filter_takes_the_spellings_of_a_sweep()
  local rows = bb.results((sample()), { { routine = "gemm", type = "f32", status = "ok" } })
  lu.assertEquals(#rows:filter { routine = "sgemm" }, 1)
  lu.assertEquals(#rows:filter { routine = "GEMM", transa = "t", status = "OK" }, 1)
  lu.assertErrorMsgContains("unknown type 'fp32'", rows.filter, rows, { type = "fp32" })
  lu.assertErrorMsgContains("lists of rows", bb.results, { rows, rows })
  lu.assertErrorMsgContains("takes two rows", rows.sort, rows, function(row)
    return row.type
  end)
end

function tests.groups_are_results_with_a_key()
  local groups = made_up():group "type"
  lu.assertEquals(column(groups, "key"), { { type = "f32" }, { type = "f64" } })
  lu.assertEquals(groups[2]:sort "-gflops"[1].gflops, 750)
end

function tests.a_pivot_shows_failures_and_hides_no_row()
  local rows = made_up()
  local pivot = rows:pivot { rows = "size", columns = "type", value = "gflops" }
  lu.assertEquals(pivot.cells[2], { 20000, 750 })
  lu.assertEquals(
    tostring(pivot),
    "TFLOP/s\nsize    f32     f64\n   1  1.500   wrong\n  20  20.00  0.7500"
  )
  lu.assertErrorMsgContains("differ in type share a cell", rows.pivot, rows, { rows = "size" })
  lu.assertErrorMsgContains("(got 'cols')", rows.pivot, rows, { rows = "size", cols = "type" })
end

function tests.a_record_of_format_1_opens_whole()
  local rows, header = sample()
  lu.assertEquals({ header.blasbench, header.library_version }, { 1, "cuBLAS 13.1.0" })
  lu.assertEquals(column(rows, "status"), { "ok", "wrong" })
  lu.assertEquals(column(rows, "k"), { 11520, 11528 })
end

function tests.a_table_prints_constants_once_and_omits_derived_keys()
  local once, heading, first = tostring((sample())):match "^(.-)\n\n(.-)\n(.-)\n"
  lu.assertStrContains(once, "type=hss  m=128  n=128  transa=T")
  lu.assertStrMatches(
    heading,
    " *k +time %(us%) +noise +TFLOP/s +GB/s +error_ratio +status +reason"
  )
  lu.assertEquals(first:find "ok", heading:find "status")
  lu.assertNotStrContains(once, "ldc")
  local padded = sample()
  padded[1].lda = 12000
  lu.assertStrMatches(tostring(padded), ".*\n *k +lda +time.*")
end

support.on_cpu("results", tests)
