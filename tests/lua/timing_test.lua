-- Tests how cases are timed, and what their rows report about it. tests/c/timing_test.c tests the
-- sampling itself.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local sweep, all_ok, column = support.sweep, support.all_ok, support.column
local raises = lu.assertErrorMsgContains
local tests, cpu_tests, gpu_tests = {}, {}, {}

function tests.the_raw_samples_give_the_rows_median(device)
  local spec = { routine = "sgemm", size = 32, mode = { "burst", "latency" }, raw = true }
  for _, row in ipairs(all_ok(sweep(device, spec))) do
    local times = bb.range(row.raw_us)
    table.sort(times)
    lu.assertEquals(#times, row.samples)
    local median = (times[(#times + 1) // 2] + times[#times // 2 + 1]) / 2
    lu.assertAlmostEquals(median / row.time_us, 1, 1e-6)
  end
  lu.assertNil(sweep(device, { routine = "sgemm", size = 32 })[1].raw_us)
end

function tests.a_sustained_row_has_raw_samples_of_its_whole_load(device)
  local spec = { routine = "sgemm", size = 32, mode = "sustained", seconds = 0.2, raw = true }
  local row = all_ok(sweep(device, spec))[1]
  local at = bb.range(row.raw_at_s)
  lu.assertEquals(#bb.range(row.raw_us), #at)
  lu.assertTrue(#at > row.samples and at[1] < at[#at])
  lu.assertEquals(row.raw_w and #bb.range(row.raw_w), device ~= "cpu" and #at or nil)
end

function tests.a_row_that_did_not_settle_says_so(device)
  local spec = { routine = "sgemm", size = 400, mode = "latency", cache = "cold" }
  local rows = all_ok(sweep(device, bb.merge(spec, { precision = 1e-9, budget = 1e-6 })))
  lu.assertEquals({ rows[1].settled, rows[1].precision, rows[1].budget }, { false, 1e-9, 1e-6 })
  lu.assertStrMatches(tostring(rows), ".*settled +status\n.* false +ok")
end

function tests.an_empty_case_or_a_single_sample_gives_finite_numbers(device)
  support.skip_under_sanitizers()
  local file = support.path ".jsonl"
  local command = "sweep saxpy --n 0,9 --mode burst,sustained,latency,counted --seconds 0.01"
    .. " --warmup 1 --repeats 1 --cache warm,cold --raw true --device %s --out %s"
  support.exits(0, command:format(device, file))
  lu.assertEquals(#all_ok((bb.load(file))), 16)
  for _, word in ipairs { "null", "nan", "inf" } do
    lu.assertNotStrContains(support.read(file):match "\n.*", word)
  end
end

function cpu_tests.raw_samples_have_a_decimal_point_in_a_german_locale()
  local script = [[assert(os.setlocale "de_DE.UTF-8")
    local row = bb.run { routine = "saxpy", n = 9, raw = true, budget = 1e-3 }
    print(select(2, row.raw_us:gsub(",", "")) + 1 == row.samples, row.raw_us:find "%." ~= nil)]]
  local locales = support.quote(support.build .. "/tests/locales")
  local prefix = "LSAN_OPTIONS=detect_leaks=0 LOCPATH=" .. locales
  local output = support.exits(0, "-e " .. support.quote(script) .. " --device cpu", prefix)
  lu.assertEquals(output, "true\ttrue\n")
end

function tests.candidates_are_grouped_wherever_they_are_in_a_sweep(device)
  local one, other = "cblas", "reference"
  if device ~= "cpu" then
    one, other = "cublas", "cublaslt"
  end
  local rows = sweep(device, {
    routine = "sgemm",
    beta = 1,
    budget = 0.01,
    cases = {
      { impl = one, size = { 8, 9 } },
      { impl = other, size = { 9, 10 } },
      { impl = one, size = 9 },
      { impl = { one, other }, size = 9, mode = "counted" },
    },
  })
  lu.assertEquals(column(rows, "m"), { 8, 9, 9, 10, 9, 9, 9 })
  lu.assertEquals(column(rows, "rivals"), { [2] = 1, [3] = 1 })
  lu.assertEquals(#rows:filter { status = "ok" }, 7)
end

function tests.in_place_routines_survive_a_cold_cache_and_transfers(device)
  local cases = {
    { routine = "sscal", alpha = { 1e30, 1e-40 } },
    { routine = "strsm", alpha = 3, mode = "latency" },
    { routine = "sgemv", beta = 5, mode = "sustained", seconds = 0.05 },
  }
  local spec = { size = 48, budget = 0.01, cases = cases }
  local cold = all_ok(sweep(device, bb.merge(spec, { cache = "cold" })))
  lu.assertEquals(#cold:filter { in_l2 = true }, 0)
  lu.assertEquals(all_ok(sweep(device, bb.merge(spec, { transfer = "pinned" })))[1].method, "loop")
  local both = sweep(device, bb.merge(spec, { cache = "cold", transfer = "pinned" }))
  lu.assertStrContains(both[1].reason, "takes cache=warm")
end

function cpu_tests.a_refill_does_not_hide_an_overflow()
  local spec = { routine = "sgemv", size = 16, beta = 0.9999, alpha = 1e36, mode = "counted" }
  local rows = sweep("cpu", bb.merge(spec, { warmup = 0, repeats = { 60000, 65535, 65600 } }))
  lu.assertEquals(column(rows, "status"), { "error", "error", "error" })
  lu.assertStrContains(rows[3].reason, "not finite")
end

function cpu_tests.a_long_sweep_shares_its_samples_unless_it_asks_for_more()
  local cases = {
    { routine = "saxpy", n = bb.range "2001:3000:1" },
    { routine = "sgemm", size = 33, precision = 1e-9, budget = 0.5 },
  }
  local rows = all_ok(sweep("cpu", { cases = cases }))
  local patient = table.remove(rows)
  lu.assertTrue(patient.samples >= 40 and not patient.hurried)
  for _, row in ipairs(rows) do
    -- A round of sampling may double the number of samples, and the last round is never cut short.
    lu.assertTrue(row.samples < 40)
    lu.assertEquals(row.hurried, not row.settled and row.samples >= 20 or nil)
  end
end

function cpu_tests.every_script_takes_a_budget_for_the_sweeps_that_name_none()
  local script = [[for _, row in ipairs(bb.sweep { routine = "saxpy", n = 9, cases = {
    {}, { budget = 0.002 }, { mode = "untimed" } } }) do print(row.budget) end
    print(bb.run { routine = "saxpy", n = 9, mode = "counted" }.budget)]]
  local output = support.exits(0, "-e " .. support.quote(script) .. " --device cpu --budget 0.003")
  lu.assertEquals(output, "0.003\n0.002\nnil\nnil\n")
  support.complains(2, "gemm --budget 0", "--budget must be a number of seconds above 0")
end

function cpu_tests.no_time_is_known_better_than_its_clock()
  local row = sweep("cpu", { routine = "sdot", n = 8, mode = "latency", precision = 1e-6 })[1]
  local step_us = bb.device("cpu"):info().event_resolution_ns / 1e3
  lu.assertTrue(step_us > 0.005 and row.uncertainty * row.time_us > 0.499 * step_us)
  lu.assertFalse(row.settled)
end

function cpu_tests.a_wrong_verdict_is_kept_when_another_candidate_is_cut_short()
  local command = "sweep --size 5 --impl cblas,reference --mode sustained --seconds 100"
    .. " --device cpu --library "
    .. support.quote(support.build .. "/tests/fakes/libzeros.so")
  local timed_out, interrupted = support.path ".jsonl", support.path ".jsonl"
  support.exits(1, command .. " --timeout 0.5 --out " .. timed_out)
  lu.assertEquals(column(bb.load(timed_out), "status"), { "wrong", "error" })
  support.exits(130, command .. " --out " .. interrupted, "timeout --preserve-status -s INT 3")
  lu.assertEquals(column(bb.load(interrupted), "status"), { "wrong" })
end

function gpu_tests.calls_that_overwrite_their_input_run_in_sequences_on_copies()
  local spec = { routine = "sgetrfbatched", n = 8, batch = 4, cache = { "warm", "cold" } }
  for _, row in ipairs(all_ok(sweep(0, spec))) do
    lu.assertTrue(row.calls > 1 and row.method == "graph")
  end
end

function cpu_tests.a_wrong_candidate_does_not_cost_the_other_its_time()
  local library = " --library " .. support.quote(support.build .. "/tests/fakes/libzeros.so")
  local output = support.exits(1, "sweep --size 5 --impl cblas,reference --device cpu" .. library)
  lu.assertStrMatches(output, ".*\ncblas [^\n]* wrong [^\n]*\nreference [^\n]* ok\n")
end

function cpu_tests.errors_in_the_sampling_options_are_named()
  local function plan(keys)
    bb.plan(bb.merge({ routine = "gemm", size = 1, device = "cpu" }, keys))
  end
  raises("write type=bf16", plan, { precision = "bf16" })
  raises("precision must be a number above 0, up to 1 (got 5)", plan, { precision = 5 })
  raises("budget must be a number above 0", plan, { budget = 0 })
  raises("budget is for mode=burst or latency", plan, { budget = 1, mode = "sustained" })
  raises("raw must be true or false", plan, { raw = "yes" })
end

function cpu_tests.the_footprint_counts_each_element_once()
  local cases =
    { { routine = "saxpy", n = 5 }, { routine = "dgemm", m = 2, n = 3, k = 5, beta = 1 } }
  local rows = bb.plan { cases = cases, device = "cpu" }
  lu.assertEquals(
    { column(rows, "bytes"), column(rows, "footprint") },
    { { 60, 296 }, { 40, 248 } }
  )
end

function gpu_tests.every_routine_has_every_mode_and_cache_state_with_its_clock()
  support.needs_real_gpu "times"
  local cases = {}
  for index, routine in ipairs(bb.routines) do
    local entry = routine.entries[1]
    cases[index] = {
      routine = entry and entry.name or routine.name,
      size = routine.has.n and 24 or nil,
      alpha = routine.has.alpha and 0.7 or nil,
      batch = routine.name:find "batched" and routine.has.batch and 3 or nil,
      cache = routine.name:find "^[gs]et[vm]" and "warm" or nil,
    }
  end
  local modes, caches = { "burst", "sustained", "latency" }, { "warm", "cold" }
  local spec = { cases = cases, mode = modes, cache = caches, seconds = 0.005, budget = 0.002 }
  for _, row in ipairs(all_ok(sweep(0, spec))) do
    lu.assertTrue(row.time_us > 0 and row.clock_mhz > 100 and row.throttle ~= nil, row.routine)
    lu.assertEquals(row.method == "sync", row.mode == "latency")
    lu.assertEquals(row.copies ~= nil, row.cache == "cold")
  end
end

function gpu_tests.cold_calls_have_their_own_bias_and_scales()
  support.needs_real_gpu "times"
  local spec = { routine = "gemm", type = "bf16", size = 1024, transa = "T", cache = "cold" }
  local rows =
    all_ok(sweep(0, bb.merge(spec, { epilogue = "gelu_aux_bias", algo = { "h1", "h2" } })))
  lu.assertTrue(rows[1].copies > 1 and not rows[1].flushed and rows[1].rivals == 1)
  all_ok(sweep(0, bb.merge(spec, { pinned = "B", n = 16 })))
end

function gpu_tests.a_cold_cache_keeps_rates_under_the_memory_peak()
  support.needs_real_gpu "times"
  local cases = { { routine = "saxpy", n = 1 << 21 }, { routine = "sgemv", size = 2048 } }
  for _, row in ipairs(all_ok(sweep(0, { cases = cases, cache = { "cold", "warm" } }))) do
    lu.assertEquals(
      row.in_l2,
      row.cache == "warm" and row.footprint <= bb.device(0):info().l2_bytes
    )
    lu.assertTrue(row.cache == "warm" or row.gbps < bb.device(0):info().memory_gbps)
  end
end

function gpu_tests.copies_for_a_cold_cache_stay_within_memory()
  support.needs_real_gpu "large sizes"
  local spec = { routine = "gemm", type = "bf16", m = 16, n = 1, k = 7200000, cache = "cold" }
  lu.assertTrue(all_ok(sweep(0, spec))[1].copies <= 2)
  local sparse =
    all_ok(sweep(0, { routine = "sscal", alpha = 2, n = 99, incx = 1 << 20, cache = "cold" }))
  lu.assertTrue(sparse[1].flushed and sparse[1].copies < 200)
end

function gpu_tests.a_gpu_at_its_power_cap_gives_a_row_with_its_state()
  support.needs_real_gpu "times"
  local spec = { routine = "gemm", type = "bf16", size = 16384, mode = "sustained", seconds = 0.5 }
  local row = all_ok(sweep(0, spec))[1]
  lu.assertTrue(row.clock_mhz > 100 and row.power_w > 10 and row.temperature_c > 0)
  lu.assertAlmostEquals(row.gflop_per_j * row.power_w / row.gflops, 1, 1e-3)
  local after = all_ok(sweep(0, { routine = "saxpy", n = 1024 }))[1]
  lu.assertTrue(after.clock_mhz >= row.clock_mhz)
  lu.assertNil(after.power_w)
end

local BLOCKING = "sweep sdot,sgemm --size 64 --cache warm,cold --mode burst,latency,sustained"
  .. " --seconds 0.02 --budget 0.01 --device 0"

function gpu_tests.launches_that_block_do_not_hang()
  local output = support.exits(0, BLOCKING, "CUDA_LAUNCH_BLOCKING=1")
  lu.assertEquals(select(2, output:gsub(" ok\n", "")), 12)
end

function gpu_tests.a_profiler_does_not_hang()
  support.needs_real_gpu "times"
  lu.skipIf(select(3, support.shell "command -v ncu") ~= 0, "no ncu")
  local profiler =
    "ncu --clock-control none --section LaunchStats --launch-skip 12 --launch-count 20"
  local output = support.shell(("%s %s %s"):format(profiler, support.program(), BLOCKING))
  lu.assertEquals(select(2, output:gsub(" ok\n", "")), 12, output)
end

function gpu_tests.another_process_on_the_gpu_is_pointed_out()
  support.needs_real_gpu "times"
  local others = sweep(0, { routine = "saxpy", n = 9 })[1].other_processes
  lu.skipIf(others ~= nil, "the card is shared already")
  local _, errors = support.exits(0, "sweep saxpy --n 8,9 --device 0")
  lu.assertEquals(select(2, errors:gsub("another process is using device 0", "")), 1)
end

support.on_both("timing", tests)
support.on_cpu("timing_sampling", cpu_tests)
support.on_gpu("timing_hardware", gpu_tests)
