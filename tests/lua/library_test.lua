-- Tests the keys `library` and `threads`. Each runs the program, as a library cannot be unloaded.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local OPENBLAS, BLIS = "libopenblas.so.0", "libblis.so.4"

local function sweep(options, prefix)
  local record = support.path ".jsonl"
  local command = "sweep dgemm --size 32 --device cpu --budget 0.005 --out %s %s"
  support.exits(0, command:format(record, options), prefix)
  return bb.load(record)
end

-- Returns the paths of two libraries of one family, which cannot share a process. The first
-- computes correctly, and the second gives zeros.
local function two_fakes()
  return support.build .. "/tests/fakes/libflaky.so", support.build .. "/tests/fakes/libzeros.so"
end

local function script_file(code)
  return support.write(support.path ".lua", "local bb = require 'blasbench'\n" .. code)
end

local tests = {}

function tests.two_libraries_stand_in_one_record_with_their_versions_and_threads()
  support.require_blis()
  local rows, header = sweep(("--library %s --library %s --threads 1,2"):format(OPENBLAS, BLIS))
  support.all_ok(rows)
  lu.assertEquals(support.column(rows, "library"), { OPENBLAS, OPENBLAS, BLIS, BLIS })
  lu.assertEquals(support.column(rows, "library_threads"), { 1, 2, 1, 2 })
  lu.assertStrMatches(rows[1].library_version, "OpenBLAS %d.*")
  lu.assertStrMatches(rows[3].library_version, "BLIS %d.*")
  lu.assertEquals({ header.library, header.library_version, header.processors }, {})
  lu.assertEquals(bb.axes(rows), { "library", "threads" })
end

function tests.timed_code_cannot_call_another_library_than_its_row_names()
  support.require_blis()
  local code = [[-e 'local x, own = bb.device():buffer("f32", 4), bb.device():handle()
    bb.time(function() own:sscal(4, 2, x, 1) end, { library = "%s", mode = "quick" })']]
  support.exits(0, code:format(OPENBLAS) .. " --device cpu")
  support.complains(2, code:format(BLIS) .. " --device cpu", "but the case is for")
end

function tests.the_header_has_the_true_number_of_threads_or_none()
  support.require_blis()
  local function threads(options, prefix)
    return select(2, sweep(options, prefix)).processors
  end
  lu.assertEquals(threads("--library " .. BLIS, "BLIS_NUM_THREADS=3"), 3)
  lu.assertEquals(threads("--library " .. BLIS, "BLIS_JC_NT=2 BLIS_IC_NT=2"), 4)
  lu.assertEquals(threads("--library " .. BLIS, "env -u OMP_NUM_THREADS"), 1)
  lu.assertEquals(threads "--threads 3", 3)
  local code = "-e 'bb.device():info().processors == nil' --device cpu --library "
  lu.assertEquals(support.exits(0, code .. support.fake "libzeros.so"), "true\n")
end

function tests.threads_are_put_back_and_cannot_be_claimed_for_an_unknown_library()
  local cpu = bb.device "cpu"
  local before = cpu:info().processors
  local case = { routine = "sscal", n = 4, mode = "untimed", threads = before + 1 }
  support.all_ok(support.sweep("cpu", case))
  lu.assertEquals(cpu:info().processors, before)
  local command = "sweep sgemm --size 8 --device cpu --threads 1 --library "
  lu.assertStrContains(support.exits(3, command .. support.fake "libzeros.so"), "no known way")
  lu.assertErrorMsgContains("threads is for the CPU", bb.plan, bb.merge(case, { device = 0 }))
end

function tests.libraries_tell_cases_apart_only_where_they_are_axes()
  local function row(library, threads, time_us)
    return support.row({ size = 8 }, time_us, { library = library, threads = threads })
  end
  local function ratios(old, new)
    return support.column(bb.compare(old, new), "ratio")
  end
  lu.assertEquals(ratios({ row("a", 1, 1) }, { row("b", 2, 3) }), { 3 })
  local two_libraries = { row("a", 1, 1), row("b", 1, 2) }
  lu.assertEquals(ratios(two_libraries, { row("b", 1, 4), row("a", 1, 1) }), { 1, 2 })
  local two_counts = { row("a", 1, 1), row("a", 2, 2) }
  lu.assertEquals(ratios(two_counts, { row("b", 1, 3), row("b", 2, 4) }), { 3, 2 })
end

function tests.a_library_that_cannot_share_the_process_gets_a_worker()
  local right, zeros = two_fakes()
  local record, saved = support.path ".jsonl", support.path ".jsonl"
  local script = script_file(([[
    print "once"
    local first = bb.sweep { routine = "sgemm", size = 4, library = %q, mode = "untimed" }
    first:save %q
    local pid = io.open "/proc/self/stat":read "n"
    bb.sweep {
      routine = "sgemm", size = first[1].m * 2, library = { %q, %q }, mode = "untimed",
      check = false,
      data = { A = function(case) return bb.device():buffer("f32", case.m * case.k):fill(1) end },
      validate = function(row, operands)
        print("validating", row.library)
        row.pid = pid
        return operands.C:get(1) ~= 0
      end,
    }]]):format(right, saved, right, zeros))
  local command = ("%s --device cpu --library %s --out %s --resume"):format(script, right, record)
  local output = support.exits(1, command)
  lu.assertEquals(output, ("once\nvalidating\t%s\nvalidating\t%s\n"):format(right, zeros))
  local rows = bb.load(record)
  lu.assertEquals(support.column(rows, "status"), { "ok", "ok", "wrong" })
  lu.assertNotEquals(rows[2].pid, rows[3].pid)
  os.remove(saved)
  lu.assertEquals(support.exits(1, command), "once\n")
end

function tests.a_worker_that_cannot_give_its_rows_says_why()
  local right, zeros = two_fakes()
  local function run(status, size, validate)
    local code = "bb.sweep { routine = 'sgemm', size = %s, library = { %q, %q }, mode = 'untimed', "
      .. "check = false, validate = function(row) %s return true end }"
    local script = script_file(code:format(size, right, zeros, validate or ""))
    return select(2, support.exits(status, script .. " --device cpu"))
  end
  -- Each start of the script adds a byte to a file, so the worker asks for another size.
  local starts = ("io.open(%q, 'a'):write 'x':seek 'end'"):format(support.path ".txt")
  lu.assertStrContains(run(2, starts), "make it repeatable")
  local mistaken = "assert(row.library:find 'flaky', 'my mistake')"
  lu.assertStrContains(run(2, 4, mistaken), ":2: my mistake")
  local killed = "if row.library:find 'zeros' then os.execute 'kill -KILL $PPID' end"
  lu.assertStrContains(run(3, 4, killed), "ended by a signal")
end

function tests.a_command_that_adds_up_its_rows_takes_one_library()
  support.complains(2, "llm --device cpu --library a.so,b.so", "takes one --library")
  support.complains(2, "peak --device cpu --threads 1,2", "takes one --library and one --threads")
end

function tests.a_device_can_be_opened_with_a_library()
  local right, zeros = two_fakes()
  local code = ([[-e 'print(bb.device("cpu", { library = %q }):info().library)
    bb.device("cpu", { library = %q })']]):format(right, zeros)
  local output, errors = support.exits(2, code)
  lu.assertStrContains(output, "libflaky.so")
  lu.assertStrContains(errors, "cannot share a process")
end

function tests.the_stock_interpreter_learns_whether_its_run_failed()
  lu.skipIf(not support.has_program "lua5.4" or support.build:find "sanitized", "no plain lua5.4")
  local script = script_file [[
    print((bb.status()))
    local function refuse() return false, "no" end
    bb.run { routine = "sscal", n = 2, device = "cpu", validate = refuse }
    print(bb.status())]]
  local output = support.shell(("LUA_CPATH='%s/?.so' lua5.4 %s"):format(support.build, script))
  lu.assertStrMatches(output, "0\n1\t1 of 1 cases gave a wrong result.*validate: no\n")
end

support.on_cpu("library", tests)
