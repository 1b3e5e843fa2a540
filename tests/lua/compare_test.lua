-- Tests the comparison of two records, through bb.compare and the command compare.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local row, record = support.row, support.record
local tests = {}

local WRONG = { status = "wrong", reason = "C(1, 1)" }

local function verdicts(old, new, threshold)
  return support.column(bb.compare(old, new, threshold), "verdict")
end

local function compare(status, old, new, more, header)
  local command = ("compare %s %s %s"):format(record(old), record(new, header), more or "")
  return (support.exits(status, command))
end

function tests.a_change_must_exceed_the_threshold_by_the_noise_of_both()
  local function verdict(time, old_margin, new_margin, threshold)
    local old = row({ size = 8 }, 100, { uncertainty = old_margin })
    local new = row({ size = 8 }, time, { uncertainty = new_margin })
    return verdicts({ old }, { new }, threshold)[1]
  end
  -- The uncertainties of 0.6% and 0.8% add in quadrature to 1%. With the threshold of 3%, the
  -- verdict changes at the ratios 1.03 / 1.01 and 1.03 * 1.01, and at their inverses.
  for time, expected in pairs {
    [101.9] = "same", [102.1] = "unclear", [104] = "unclear", [104.1] = "slower",
    [98.1] = "same", [96.2] = "unclear", [96.1] = "faster",
  } do
    lu.assertEquals(verdict(time, 0.006, 0.008), expected, time)
  end
  lu.assertEquals({ verdict(105, 0.05, 0), verdict(105, 0, 0.05) }, { "unclear", "unclear" })
  lu.assertEquals(verdict(105, 0, 0, 0.1), "same")
end

function tests.a_change_of_kernel_is_named()
  local function run(kernel, time)
    return { row({ size = 8 }, time, { kernel = kernel }), row({ size = 9 }, 5, { kernel = "k" }) }
  end
  local output = compare(1, run("fast_128x128", 100), run("slow_align1", 200))
  lu.assertStrMatches(output, ".*\n +8 [^\n]*fast_128x128 +slow_align1\n.*slower +another kernel.*")
  lu.assertStrContains(output, "The kernel changed in 1 case.")
  lu.assertNotStrContains(compare(0, run(nil, 100), run("new", 100)), "kernel")
end

function tests.a_verdict_that_a_clock_change_could_explain_is_unclear()
  local function at(time, mhz, throttle)
    return { row({ size = 8 }, time, { clock_mhz = mhz, throttle = throttle or "unreported" }) }
  end
  local old = at(100, 1800)
  for _, case in ipairs {
    { "unclear", 104, 1730 }, { "unclear", 96, 1870 }, { "unclear", 102, 1850 },
    { "same", 102, 1765 }, { "slower", 105, 1800 }, { "slower", 108, 1730 },
    { "slower", 106, 1700 }, { "slower", 104, 1730, "thermal" }, { "slower", 104, 0 },
  } do
    lu.assertEquals(verdicts(old, at(table.unpack(case, 2))), { case[1] }, table.concat(case, " "))
  end
  local other = { bb.merge(at(104, 1730)[1], { algorithm = "id 7" }) }
  lu.assertStrMatches(compare(1, old, other), ".*slower +another algorithm.*")
  lu.assertStrMatches(compare(0, old, at(104, 1728)), ".*unclear +the clock moved by %-4%.0%%.*")
end

function tests.another_process_on_the_gpu_is_pointed_out()
  local alone = { row({ size = 8 }, 100), row({ size = 9 }, 100) }
  local shared = { alone[1], row({ size = 9 }, 100, { other_processes = 1 }) }
  lu.assertStrContains(compare(0, alone, shared), "another process on the GPU: 1 of the times")
  lu.assertStrContains(compare(0, shared, alone), "another process on the GPU: 1 of the times")
  shared[2].other_processes = 0
  lu.assertNotStrContains(compare(0, alone, shared), "another process")
end

function tests.a_run_that_was_cut_short_is_pointed_out()
  local cut = { row({ size = 8 }, 100, { cases_left = 1 }) }
  local whole = { cut[1], row({ size = 9 }, 100) }
  lu.assertStrContains(compare(0, cut, whole), "The old run was cut short, with 1 case left.")
  lu.assertStrContains(compare(1, whole, cut), "The new run was cut short, with 1 case left.")
  lu.assertNotStrContains(compare(0, whole, whole), "cut short")
  lu.assertStrContains(support.exits(0, "report " .. record(cut)), "cut short, with 1 case left")
  lu.assertNotStrContains(support.exits(0, "report " .. record(whole)), "cut short")
end

function tests.the_device_seed_and_spelling_are_no_part_of_a_case()
  local old = { row({ routine = "sgemm", size = 8 }, 1), row({ size = 8, label = "x" }, 1) }
  local new =
    { row({ m = 8, n = 8, k = 8, device = 3, seed = 5 }, 1), row({ size = 8, beta = 1 }, 1) }
  lu.assertEquals(verdicts(old, new), { "same", "missing", "added" })
end

function tests.rows_of_one_case_on_several_gpus_are_paired_by_gpu()
  local function on(device, time, more)
    return row({ size = 8, device = device }, time, more)
  end
  local old = { on(0, 10), on(1, 20) }
  lu.assertEquals(verdicts(old, { on(1, 20), on(0, 20) }), { "same", "slower" })
  lu.assertEquals(
    verdicts(old, { on(2, 10), on(3, 20), on(4, 1, WRONG) }),
    { "same", "same", "broken" }
  )
end

function tests.a_gpu_that_dropped_out_or_was_swapped_is_noticed()
  local first, second = row({ size = 8 }, 1), row({ size = 8, device = 1 }, 1, { card = "A" })
  lu.assertEquals(verdicts({ first, second }, { first }), { "same", "missing" })
  lu.assertEquals(verdicts({ first, row({ size = 8, seed = 2 }, 1) }, { first }), { "same" })
  lu.assertEquals(verdicts({}, { row({ size = 8 }, 1, WRONG) }), { "not ok" })
  local output = compare(0, { second }, { bb.merge(second, { card = "B" }) })
  lu.assertStrContains(output, "Differs in device 1: A")
end

function tests.the_exit_status_is_1_for_what_got_worse()
  local a, b = row({ size = 8 }, 100), row({ size = 9 }, 100)
  local bad = row({ size = 9 }, 1, WRONG)
  local output = compare(1, { a, b }, { row({ size = 8 }, 25), row({ size = 9 }, 105) })
  lu.assertStrMatches(output, ".*\n +9 +100 +105 +5%.0 +0%.3 +slower\n.*")
  lu.assertStrContains(output, "new over old: 0.5123.")
  lu.assertStrContains(compare(1, { a, b }, { a }), "Regression: 1 missing, 1 the same")
  lu.assertStrMatches(compare(1, { a, b }, { a, bad }), ".*broken +wrong: C%(1, 1%).*")
  lu.assertStrContains(compare(1, {}, { a }), "No case matched")
  compare(0, { a, bad }, { a, b })
  compare(0, { a }, { a, b })
  lu.assertStrContains(compare(0, { a }, { row({ size = 8 }, 103) }), "1 unclear")
  compare(0, { a }, { row({ size = 8 }, 105) }, "--threshold 10%")
  local untimed = row({ size = 8, mode = "untimed" }, 1, { status = "ok" })
  lu.assertStrContains(compare(0, { untimed }, { untimed }), "1 untimed")
end

function tests.differences_in_the_environment_are_shown()
  local rows = { row({ size = 8 }, 100) }
  local header = { library_version = "cuBLAS 14", environment = { NVIDIA_TF32_OVERRIDE = "0" } }
  local output = compare(0, rows, rows, "", header)
  lu.assertStrContains(output, "Differs in library: -, then cuBLAS 14")
  lu.assertStrContains(output, "then NVIDIA_TF32_OVERRIDE=0")
end

function tests.a_comparison_is_written_as_html_and_csv()
  local page, csv = support.path ".html", support.path ".csv"
  compare(
    1,
    { row({ size = 8 }, 100) },
    { row({ size = 8 }, 150) },
    ("--out %s --out %s"):format(page, csv)
  )
  lu.assertStrMatches(
    support.read(page),
    '.*"verdict bad">Regression.*<svg.*change %(%%%): 50%.0.*'
  )
  lu.assertStrMatches(
    support.read(csv),
    "routine,type,old %(us%),[^\n]*\ngemm,f32,100,150,50,.*slower.*"
  )
end

function tests.bad_usage_is_refused()
  local file = record {}
  support.complains(2, "compare " .. file, "give two records")
  support.complains(2, ("compare %s %s --threshold 0.05"):format(file, file), "write it with %")
  support.complains(2, ("compare %s %s --threshold -1"):format(file, file), "must be a percentage")
  support.complains(
    2,
    ("compare %s %s --force --out %s"):format(file, file, file),
    "nothing is measured"
  )
end

function tests.another_library_that_is_wrong_is_a_regression()
  local old, new = support.path ".jsonl", support.path ".jsonl"
  support.exits(0, "sweep --size 8 --device cpu --out " .. old)
  support.exits(
    1,
    ("sweep --size 8 --device cpu --library %s --out %s"):format(support.fake "libzeros.so", new)
  )
  local output = support.exits(1, ("compare %s %s"):format(old, new))
  lu.assertStrMatches(output, ".*Differs in loaded from: .*libzeros.so\n.*1 stopped being ok\n")
end

function tests.a_doubtful_comparison_exits_0_but_does_not_reassure()
  local old, page = { row({ size = 8 }, 100) }, support.path ".html"
  local function banner(new)
    compare(0, old, new, "--out " .. page)
    return support.read(page):match '<p class="verdict (.-)</p>'
  end
  lu.assertStrMatches(banner(old), 'good">No regression.*')
  local noisy = row({ size = 8 }, 125, { uncertainty = 0.5 })
  lu.assertStrMatches(banner { noisy }, 'plain">Not certain.*in 1 unclear case.*%-%-budget.*')
  local with_wrong = { old[1], row({ size = 9 }, 1, WRONG) }
  lu.assertStrMatches(banner(with_wrong), 'plain">Not certain.*wrong or has failed in 1 case.*')
end

function tests.gpu_times_of_version_0_1_0_are_not_taken_for_those_of_a_later_one()
  local function run(status, old_version, new_version, new_time, method)
    local old = record({ row({ size = 8 }, 7, { method = method }) }, { version = old_version })
    local new_row = row({ size = 8 }, new_time, { method = method })
    local new = record({ new_row }, { version = new_version })
    return (support.exits(status, ("compare %s %s"):format(old, new)))
  end
  local warning = "a graph's launch of about 2 us"
  lu.assertStrMatches(run(0, "0.1.0", "0.2.0", 5, "graph"), ".*" .. warning .. ".*Not certain.*")
  lu.assertStrMatches(run(1, "0.2.0", "0.1.0", 9, "graph"), ".*" .. warning .. ".*Regression.*")
  lu.assertStrContains(run(0, "0.1.0", "0.1.0", 5, "graph"), "No regression")
  lu.assertStrContains(run(0, "0.2.0", "0.3.0", 5, "graph"), "No regression")
  lu.assertStrContains(run(0, "0.1.0", "0.2.0", 5, "loop"), "No regression")
end

support.on_cpu("compare", tests)
