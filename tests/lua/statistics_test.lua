-- Tests the statistics that answer "is A faster than B?". Expected values are worked by hand.
local lu = require "luaunit"
local statistics = require("blasbench").statistics
local support = require "support"

local tests = {}

local function row(time_us, uncertainty)
  return { status = "ok", time_us = time_us, uncertainty = uncertainty }
end

function tests.a_verdict_needs_the_whole_interval_on_one_side_of_the_threshold()
  for verdict, estimate in pairs {
    slower = { 1.05, 0.01 }, faster = { 0.95, 0.01 },
    same = { 1.01, 0.01 }, unclear = { 1.05, 0.03 },
  } do
    lu.assertEquals(statistics.verdict(statistics.estimate(table.unpack(estimate)), 0.03), verdict)
  end
end

function tests.the_uncertainties_of_two_rows_add_in_quadrature()
  local estimate = statistics.ratio_of_rows(row(10, 0.03), row(20, 0.04))
  local found = { estimate.ratio, estimate.margin, estimate.high }
  lu.assertAlmostEquals(found, { 0.5, 0.05, 0.525 }, 1e-12)
end

-- The logarithms of the ratios are 0.1, 0.2 and 0.3, so their standard error is 0.1 / sqrt(3).
-- Student's t for 99% and 2 degrees of freedom is 9.925.
function tests.pairs_of_rows_give_students_interval()
  local a = { row(math.exp(0.1)), row(2 * math.exp(0.2)), row(math.exp(0.3)) }
  local estimate = statistics.ratio_of_pairs(a, { row(1), row(2), row(1) })
  lu.assertAlmostEquals(math.log(estimate.low), 0.2 - 0.57302, 1e-5)
  lu.assertAlmostEquals(math.log(estimate.high), 0.2 + 0.57302, 1e-5)
  lu.assertErrorMsgContains("at least 2", statistics.ratio_of_pairs, { row(1) }, { row(1) })
end

function tests.a_row_that_is_not_ok_is_never_the_faster()
  local wrong = { status = "wrong" }
  lu.assertTrue(statistics.is_faster(row(100), wrong, 0.01))
  lu.assertFalse(statistics.is_faster(wrong, row(100), 0.01))
  lu.assertEquals(statistics.fastest { { row(1), wrong }, { row(5), row(7) }, { row(6) } }, 2)
  lu.assertErrorMsgContains("a list of rows for each", statistics.fastest, { row(2), row(1) })
end

function tests.the_range_of_times_includes_their_uncertainties()
  local range = { statistics.time_range { row(10, 0.25), row(20, 0.05) } }
  lu.assertAlmostEquals(range, { 8, 21 }, 1e-12)
end

function tests.the_range_of_a_very_uncertain_time_stays_positive()
  lu.assertEquals({ statistics.time_range { row(12, 2) } }, { 4, 36 })
end

support.on_cpu("statistics", tests)
