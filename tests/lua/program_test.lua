-- Tests the blasbench program as a user runs it: its output, messages and exit statuses.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local exits, path, write = support.exits, support.path, support.write
local tests, cpu_tests = {}, {}

local complains = support.complains
local fake = support.fake

function tests.the_gemm_command_prints_a_checked_table(device)
  local output, errors = exits(0, "gemm --size 32,64 --type s,d --device " .. device)
  lu.assertStrContains(output, "checked=true")
  errors = support.without_sharing_warning(errors)
  lu.assertEquals({ select(2, output:gsub(" ok\n", "")), errors }, { 4, "" })
end

function tests.info_names_the_gpu_and_the_library(device)
  local info = bb.device(device):info()
  local output = exits(0, "info --device " .. device)
  lu.assertStrContains(output, info.card)
  lu.assertStrContains(output, info.library)
  lu.assertStrContains(
    exits(0, ("info --device %s --library %s"):format(device, info.library)),
    info.library
  )
end

function tests.a_missing_library_is_one_line_that_says_what_was_looked_for(device)
  local command = "sweep gemm --device " .. device .. " --library "
  lu.assertStrMatches(complains(3, command .. "/no/such.so", "looked for /no/such.so"), "[^\n]*\n")
  complains(3, command .. "libm.so.6", "libm.so.6 (it has no c")
end

function tests.a_timeout_ends_the_run_with_an_error_row(device)
  local file = path ".jsonl"
  exits(
    3,
    ("sweep --size 8,9 --mode sustained --seconds 60 --timeout 1.5 --device %s --out %s"):format(
      device,
      file
    )
  )
  local rows = bb.load(file)
  lu.assertEquals(support.column(rows, "status"), { "error" })
  lu.assertStrContains(rows[1].reason, "timed out after 1.5 s")
end

function tests.an_interrupt_saves_the_finished_rows(device)
  local record, csv = path ".jsonl", path ".csv"
  local output, _, status = support.shell(([[
    %s sweep gemm --size 8 --mode burst,sustained --seconds 100 --device %s --out %s --out %s &
    while kill -0 $! && ! grep -qs burst.*status %s; do sleep 0.05; done
    kill -INT $!; wait $!]]):format(support.program(), device, record, csv, record))
  lu.assertEquals(status, 130)
  lu.assertEquals(#bb.load(record), 1)
  lu.assertStrContains(support.read(csv), "burst")
  lu.assertStrContains(output, " ok\n")
end

function tests.every_example_runs(device)
  support.needs_real_gpu "kernels"
  support.skip_under_sanitizers()
  local count = 0
  for example in support.shell "ls scripts/examples/*.lua":gmatch "%S+" do
    -- The examples that need NVRTC or BLIS have their own tests.
    local source = support.read(example)
    if not source:find "bb.kernel" and not source:find "libblis" then
      lu.assertNotEquals(exits(0, example .. " --device " .. device), "")
      count = count + 1
    end
  end
  lu.assertTrue(count > 0)
end

-- Timed calls alternate between two phases, and the second undoes the first. Without FMA, it
-- subtracts exactly what the first has added.
function cpu_tests.two_phases_that_cancel_exactly_are_not_taken_for_decay()
  local case = "sweep saxpy --n 48 --alpha 1e36 --mode sustained --seconds 0.15 --device cpu"
  exits(0, case, "OPENBLAS_CORETYPE=Prescott")
end

function cpu_tests.an_interrupt_stops_a_loop_around_pcall()
  exits(130, [[-e "io.popen('kill -INT $' .. 'PPID') while true do pcall(string.rep, 'x', 9) end"]])
end

function cpu_tests.one_wrong_row_among_others_is_exit_1()
  local library = " --device cpu --library " .. fake "libzeros.so"
  local output, errors = exits(1, "sweep gemm --type s,d --size 0,5" .. library)
  lu.assertStrMatches(output, ".* ok\n.* wrong .* unsupported .*")
  lu.assertStrContains(errors, "1 of 4 cases gave a wrong result")
  exits(1, [[-e "bb.run { routine = 'sgemm', size = 5 } os.exit(0)"]] .. library)
  exits(0, [[-e "bb.run { routine = 'sgemm', size = 5, record = false }"]] .. library)
end

function cpu_tests.a_timeout_in_a_sweep_that_is_not_recorded_is_exit_3()
  local code = "bb.sweep { routine = 'sgemm', size = { 8, 9 }, mode = 'sustained', record = false }"
  local _, errors = exits(3, ('-e "%s" --device cpu --timeout 0.1'):format(code))
  lu.assertStrContains(errors, "1 more cases were not run")
end

function cpu_tests.a_timeout_does_not_wait_for_a_call_that_blocks()
  local file = path ".jsonl"
  local command = "sweep --size 0,8 --impl reference,cblas --timeout 0.2 --device cpu --out %s"
  local output = exits(3, command:format(file) .. " --library " .. fake "libslow.so")
  lu.assertNotStrContains(output, "the call returned")
  local rows = bb.load(file)
  lu.assertEquals({ #rows, rows[1].impl, rows[1].status }, { 1, "cblas", "error" })
  lu.assertStrContains(rows[1].reason, "timed out")
end

function cpu_tests.a_call_that_does_no_work_is_pointed_out()
  lu.assertStrContains(select(2, exits(0, "sweep scal --n 9 --device cpu")), "does no work")
  lu.assertEquals(select(2, exits(0, "sweep scal --n 9 --alpha 2 --device cpu")), "")
end

function cpu_tests.no_case_run_is_exit_3()
  exits(3, "sweep gemm --type bf16 --device cpu")
  exits(3, [[-e "bb.sweep { routine = 'gemm', size = 1, where = function() end }" --device cpu]])
end

function cpu_tests.a_broken_driver_is_an_error_and_never_the_cpu()
  local old = "LD_LIBRARY_PATH=" .. fake ""
  local errors =
    complains(3, "gemm", bb.toolkit and "serves CUDA 11.4" or "install the CUDA Toolkit", old)
  lu.assertStrMatches(errors, "[^\n]*\n")
  exits(0, "gemm --size 8 --device cpu", old)
  local folder = path ""
  os.execute("mkdir " .. folder)
  write(folder .. "/libcuda.so.1", "junk")
  complains(
    3,
    "gemm",
    bb.toolkit and "libcuda.so.1 (" or "CUDA Toolkit",
    "LD_LIBRARY_PATH=" .. folder
  )
end

function cpu_tests.without_a_driver_the_cpu_is_chosen_with_a_notice()
  lu.skipIf(bb.default_device() ~= "cpu", "there is a driver")
  lu.assertStrContains(select(2, exits(0, "gemm --size 8")), "the device is the CPU")
  lu.assertEquals(select(2, exits(0, "gemm --size 8 --quiet")), "")
  complains(3, "gemm --device 0", bb.toolkit and "looked for libcuda.so.1" or "CUDA Toolkit")
end

function cpu_tests.a_dry_run_needs_no_gpu_and_checks_no_memory_limit()
  local output = exits(0, "sweep gemm --device 7 --type e4m3,f32 --size 1Ti --dry-run")
  lu.assertStrMatches(output, ".*cublaslt [^\n]* planned\n.*cublas [^\n]* planned\n")
end

function cpu_tests.bad_usage_is_reported_before_anything_runs()
  complains(2, "sweep gemm --device cpu --size 8,16 --lda 8", "lda=8 is too small")
  complains(2, "sweep gemm --szie 8", "unknown option '--szie'; did you mean --size?")
  complains(2, "sweep gemm --sise 8", "did you mean --side or --size?")
  complains(2, "sweep gemm --dtype f32", "--type")
  complains(2, "sweep gemm --size", "--size needs a value")
  complains(2, "sweep gemm --size -8", "size must be a whole number")
  complains(2, "gemm --timeout soon", "--timeout must be one number")
  complains(2, "gemm 8", "too many arguments")
  complains(2, "scripts/examples/layouts.lua --typo", "unknown option")
  complains(2, "gem", "did you mean gemm?")
  complains(2, "missing.lua", "cannot open missing.lua")
  complains(2, "", "Usage:")
  complains(2, [[-e "bb.run { routine = 'saxpy', n = 1 }" --sede 2]], "did you mean --seed?")
end

function cpu_tests.a_script_error_has_the_scripts_line()
  local script = write(
    path ".lua",
    "\u{FEFF}local bb = require 'blasbench'\r\nbb.sweep { routine = 'gemm', sise = 1 }\r\n"
  )
  complains(2, script, script .. ":2: unknown key 'sise'")
end

function cpu_tests.a_script_declares_its_options()
  local script = write(
    path ".lua",
    [[
    local opt = require "blasbench".options {
      size = { { 1, 2 }, "the sizes" }, scale = { 1.5, "a number" }, name = { "a", "text" },
      loud = { false, "a switch" }, warm_up = { true, "on unless refused" },
    }
    print(table.concat(opt.size, " "), opt.scale, opt.name, opt.loud, opt.warm_up)
  ]]
  )
  lu.assertEquals(exits(0, script), "1 2\t1.5\ta\tfalse\ttrue\n")
  lu.assertEquals(
    exits(0, script .. " --size 4:8:x2 --scale -2 --quiet --name=1,2 --loud --no-warm-up --size 3"),
    "4 8 3\t-2\t1,2\ttrue\tfalse\n"
  )
  lu.assertStrMatches(exits(0, script .. " --help"), ".*the sizes %(default: 1,2%).*%-%-dry%-run.*")
end

function cpu_tests.a_scripts_text_never_changes_how_its_options_are_read()
  for _, comment in ipairs { "", "-- a workload with options\n" } do
    local script = write(path ".lua", comment .. "print 'ran'")
    local output, errors = exits(2, script .. " --typo")
    lu.assertEquals(output, "ran\n")
    lu.assertStrContains(errors, "unknown option '--typo'")
    lu.assertStrMatches(exits(0, script .. " --help"), "ran\nUsage:.*")
  end
end

function cpu_tests.a_device_failure_that_is_raised_again_is_exit_3_whatever_was_caught_since()
  local script = [[
    local _, first = pcall(bb.device, 998)
    pcall(bb.sweep, { routine = "sscal", n = 1, device = "cpu" })
    pcall(require("blasbench.core").runtime_error, "another failure")
    error("while starting: " .. first)]]
  exits(3, "-e " .. support.quote(script))
  exits(2, "-e " .. support.quote "pcall(bb.device, 998) error 'my own mistake'")
end

function cpu_tests.options_may_be_declared_by_code_that_a_script_loads()
  local shared = write(path ".lua", "print(require 'blasbench'.options { size = { 1, '' } }.size)")
  for _, loader in ipairs {
    ("dofile %q"):format(shared),
    ("require %q"):format(shared:match "(%d+)%.lua$"),
  } do
    lu.assertEquals(exits(0, write(path ".lua", loader) .. " --size 7"), "7\n")
  end
end

function cpu_tests.every_command_is_a_script_that_show_prints()
  support.skip_under_sanitizers()
  for _, preset in ipairs(bb.presets()) do
    lu.assertEquals(
      exits(0, "show " .. preset.name),
      support.read("scripts/presets/" .. preset.name .. ".lua")
    )
    lu.assertNil(preset.source:find 'require "blasbench%.')
    lu.assertStrContains(exits(0, preset.name .. " --help"), preset.summary)
    lu.assertStrContains(exits(0, "--help"), preset.summary)
    local reads_a_file = (" kernels report compare fleet trace replay apply "):find(
      " " .. preset.name .. " "
    )
    exits(reads_a_file and 2 or 0, preset.name .. " --dry-run --device cpu")
  end
end

function cpu_tests.list_version_and_licenses_answer()
  lu.assertStrContains(exits(0, "list"), "strsm dtrsm ctrsm ztrsm")
  lu.assertStrContains(exits(0, "list zgemv"), "trans, m, n, alpha, A, lda, x, incx, beta, y, incy")
  lu.assertStrContains(exits(0, "list types"), "sss_fast_tf32")
  lu.assertStrContains(exits(0, "list keys"), "burst, sustained, latency")
  lu.assertStrContains(exits(0, "--version"), bb.version)
  lu.assertEquals(select(2, exits(0, "--licenses"):gsub("hereby granted", "")), 4)
end

function cpu_tests.the_routine_page_and_the_annotations_are_those_of_the_table()
  local files = { page = "docs/routines.md", annotations = "scripts/types/entry_points.d.lua" }
  for what, file in pairs(files) do
    local made = exits(0, "scripts/packaging/gen_routine_docs.lua " .. what)
    lu.assertTrue(made == support.read(file), file .. " is stale; run make reference")
  end
  lu.assertStrContains(support.read(files.page), "`(n, x, incx, y, incy) -> result`")
  lu.assertStrContains(support.read(files.annotations), "---@field zherk_64 bb.herk\n")
end

function cpu_tests.the_reference_pages_are_those_of_the_code()
  for page in ("commands keys fields defects lua c python"):gmatch "%S+" do
    local file = ("docs/reference-%s.md"):format(page)
    local command = "scripts/packaging/gen_reference.lua %s --program %s"
    local made = exits(0, command:format(page, support.program()))
    lu.assertTrue(made == support.read(file), file .. " is stale; run make reference")
  end
  lu.assertStrContains(support.read "docs/reference-lua.md", "`results:save(pattern, options?)`")
  lu.assertStrContains(support.read "docs/reference-c.md", "\nblasbench *blasbench_open(void);\n")
end

function cpu_tests.every_link_in_the_manual_leads_to_a_page_and_a_heading()
  for page in support.shell "ls README.md docs/*.md":gmatch "%S+" do
    for target, anchor in support.read(page):gmatch "%]%(([^)#]*)#?([^)]*)%)" do
      local file = target == "" and page or (page:match ".*/" or "") .. target
      local is_found = anchor == ""
      for heading in support.read(file):gmatch "\n#+ ([^\n]*)" do
        is_found = is_found or heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor
      end
      lu.assertTrue(is_found, ("%s links to %s#%s"):format(page, target, anchor))
    end
  end
end

function cpu_tests.a_terminal_gets_a_progress_line()
  local command = support.program() .. " sweep gemm --device cpu --size 8,9"
  lu.skipIf(support.shell "script -qec 'echo yes' /dev/null </dev/null" == "", "no terminal")
  local output =
    support.shell(("script -qec %s /dev/null </dev/null"):format(support.quote(command)))
  lu.assertStrMatches(output, ".*%[2/2%] %d+:%d%d left  gemm f32 m=9 n=9 k=9\r\27%[K.*")
end

function cpu_tests.the_example_application_runs()
  local output, errors, status = support.shell(support.quote(support.build .. "/tests/host"))
  lu.assertEquals(status, 0, errors)
  lu.assertStrMatches(output, "blasbench [%d.]+\ncblas +[%d.]+ us  ok\nplain +[%d.]+ us  ok\n")
end

support.on_both("program", tests)
support.on_cpu("program_usage", cpu_tests)
