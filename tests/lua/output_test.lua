-- Tests the files that --out writes, and the reading of records.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local exits, read, write, path = support.exits, support.read, support.write, support.path
local tests = {}

local SWEEP = "sweep gemm --device cpu --size "

function tests.the_record_says_how_it_was_taken()
  local file = path ".jsonl"
  exits(0, SWEEP .. "0,8 --alpha 0.12345678901234568 --out " .. file, "NVIDIA_TF32_OVERRIDE=0")
  lu.assertStrMatches(read(file), '{"blasbench":1,[^\n]*}\n{[^\n]*}\n{[^\n]*}\n')
  lu.assertNil(read(file):find ":%-?[ni][anu]")
  local rows, header = bb.load(file)
  lu.assertEquals({ header.environment.NVIDIA_TF32_OVERRIDE, header.command[2] }, { "0", "sweep" })
  lu.assertTrue(#header.host > 0 and #header.card > 0 and #header.library > 0)
  lu.assertEquals({ rows[2].m, rows[2].alpha, rows[2].checked }, { 8, 0.12345678901234568, true })
end

function tests.a_record_is_replaced_only_with_force_and_only_by_rows()
  local file = write(path ".jsonl", "precious")
  lu.assertStrContains(select(2, exits(2, SWEEP .. "8 --out " .. file)), "--force")
  exits(2, SWEEP .. "8 --lda 1 --force --out " .. file)
  lu.assertStrContains(select(2, exits(2, SWEEP .. "8 --resume --out " .. file)), "is not a record")
  lu.assertEquals(read(file), "precious")
  exits(0, SWEEP .. "8 --force --out " .. file)
  lu.assertEquals(#bb.load(file), 1)
end

function tests.a_dry_run_replaces_no_file()
  local file, csv = write(path ".jsonl", "precious"), write(path ".csv", "precious")
  local _, errors = exits(0, SWEEP .. ("8 --dry-run --force --out %s --out %s"):format(file, csv))
  lu.assertStrContains(errors, "is left as it is")
  lu.assertEquals({ read(file), read(csv) }, { "precious", "precious" })
end

function tests.a_closed_pipe_loses_no_file()
  local csv = path ".csv"
  support.shell(
    ("%s sweep axpy --device cpu --no-check --n 1:2000 --out %s | true"):format(
      support.program(),
      csv
    )
  )
  lu.assertEquals(select(2, read(csv):gsub("\n", "")), 2001)
end

function tests.a_record_is_read_however_it_was_saved()
  local sample = read "tests/data/record-1.jsonl"
  local expected = bb.load "tests/data/record-1.jsonl"
  for _, variant in ipairs {
    "\u{FEFF}" .. sample,
    (sample:gsub("\n", "\r\n")),
    (sample:gsub("\n", "\n\n")),
    sample:sub(1, -2),
    (sample:gsub('(":%d+),', "%1.0,")),
    (sample:gsub('":', '" : '):gsub(',"', ', "')),
    (sample:gsub('"gemm"', '"\\u0067emm"')),
  } do
    lu.assertEquals(bb.load(write(path ".jsonl", variant)), expected)
  end
  local raises = lu.assertErrorMsgContains
  raises(":4: this line is not a row", bb.load, write(path ".jsonl", sample .. "oops\n"))
  raises("has format 2", bb.load, write(path ".jsonl", '{"blasbench":2}\n'))
  raises(":4: another record starts", bb.load, write(path ".jsonl", sample .. sample))
  local function damaged(from, to)
    return write(path ".jsonl", (sample:gsub(from, to)))
  end
  raises(
    ":2: this row's time_us is not a number",
    bb.load,
    damaged('"time_us":[%d.]+', '"time_us":"1"')
  )
  raises(":2: this row's m is not a number, a", bb.load, damaged('"m":128', '"m":[1]'))
  raises(":2: this row's m is not finite", bb.load, damaged('"m":128', '"m":1e999'))
  raises("is not a record", bb.load, write(path ".jsonl", "os.exit(7)\n"))
  raises("No such file", bb.load, path ".jsonl")
  raises("not a file", bb.load, "tests")
end

function tests.text_stays_text_in_a_spreadsheet_and_a_terminal()
  local file = path ".csv"
  local output =
    exits(0, SWEEP .. [[4 --alpha -2 --label "$(printf '=A1,"b"\033[0m')" --out ]] .. file)
  lu.assertStrMatches(read(file), [[label,device,routine,.*
"'=A1,""b""]] .. "\27" .. [[%[0m",cpu,gemm,.*,%-2,.*]])
  lu.assertStrContains(output, [[label==A1,"b"\x1b[0m]])
end

function tests.a_german_locale_changes_nothing()
  local function run(locale)
    local script = write(
      path ".lua",
      ([[
      assert(os.setlocale %q)
      local bb = require "blasbench"
      local betas = bb.range "0.25:0.5:0.25"
      return bb.sweep { routine = "zgemm", size = 3, alpha = "0.5+1.5i", beta = betas }
    ]]):format(locale)
    )
    local record, csv, chart = path ".jsonl", path ".csv", path ".svg"
    local output = exits(
      0,
      ("%s --device cpu --out %s --out %s --out %s"):format(script, record, csv, chart),
      "LSAN_OPTIONS=detect_leaks=0 LOCPATH=" .. support.quote(support.build .. "/tests/locales")
    )
    lu.assertEquals(support.column(bb.load(record), "beta"), { 0.25, 0.5 })
    lu.assertNil((output .. read(chart)):find "%d,%d")
    lu.assertStrContains(read(chart), "beta: 0.25")
    lu.assertStrContains(read(csv), ",0.5+1.5i,0.25,")
    return select(2, read(csv):gsub(",", ""))
  end
  lu.assertEquals(run "de_DE.UTF-8", run "C")
end

function tests.an_output_that_cannot_be_written_is_exit_3()
  local output, errors = exits(3, SWEEP .. "8 --out " .. path "/none/rows.csv")
  lu.assertEquals(output, "")
  lu.assertStrContains(errors, "No such file or directory")
  for _, ending in ipairs { ".csv", ".jsonl", ".md", ".html" } do
    local full = path(ending)
    os.execute("ln -s /dev/full " .. full)
    lu.assertStrContains(select(2, exits(3, SWEEP .. "8 --out " .. full)), "No space left")
  end
  exits(3, SWEEP .. "8 >/dev/full")
  lu.assertStrContains(select(2, exits(2, SWEEP .. "8 --out rows.txt")), "must end in .jsonl, .csv")
end

function tests.rows_are_saved_when_the_script_fails_or_exits()
  for status, ending in pairs { [2] = "error 'late'", [0] = "os.exit(0)" } do
    local file = path ".csv"
    exits(
      status,
      ([[-e "bb.run { routine = 'saxpy', n = 5 } %s" --device cpu --out %s]]):format(ending, file)
    )
    lu.assertStrContains(read(file), "cblas_saxpy")
  end
end

support.on_cpu("output", tests)
