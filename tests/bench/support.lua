-- What the parts of the benchmark share. bench.lua sets `opt`.
local bb = require "blasbench"

local support = { parts = {}, missed = 0 }

local function command(...)
  local words = {}
  for index, word in ipairs { ... } do
    words[index] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  return table.concat(words, " ")
end

function support.output_of(...)
  local pipe = assert(io.popen(command(...)))
  local output = pipe:read "a"
  assert(pipe:close(), "this failed: " .. command(...))
  return output
end

-- Runs a line of the shell, in which $B is blasbench. Returns its output, status and wall time.
function support.shell(line)
  local start = bb.now()
  local pipe = assert(io.popen(("B=%s; %s"):format(command(support.opt.program), line)))
  local output = pipe:read "a"
  return output, select(3, pipe:close()), bb.now() - start
end

-- A preset and its arguments, as a line for `shell`. As it ends, the program gives
-- its user time in hundredths, and its high-water mark.
-- The kernel's time is left out, since a virtual machine pays far more for memory it never had.
support.MEASURED = [[$B -e 'bb.on_exit(function()
    print(io.open "/proc/self/stat":read "a":match("%%)" .. (" %%S+"):rep(11) .. " (%%d+)"))
    print(io.open "/proc/self/status":read "a":match "VmHWM:%%s*(%%d+)")
  end) load(bb.preset "%s".source)()' %s]]

local Folder = {
  __close = function(folder)
    support.output_of("rm", "-r", folder.path)
  end,
}

function support.folder()
  return setmetatable({ path = support.output_of("mktemp", "-d"):match "[^\n]+" }, Folder)
end

-- Runs blasbench in a process of its own, and returns its rows, its wall time and its output. A
-- wrong result is the library's fault, and ends no run early.
function support.run(...)
  local base = os.tmpname()
  local line = command(support.opt.program, ...) .. " --quiet --device=0 "
  local start = bb.now()
  local pipe = assert(io.popen(line .. command("--out=" .. base .. ".jsonl")))
  local output = pipe:read "a"
  local _, how, status = pipe:close()
  local seconds = bb.now() - start
  assert(how == "exit" and status <= 1, "this failed: " .. line)
  local rows = bb.load(base .. ".jsonl")
  os.remove(base .. ".jsonl")
  os.remove(base)
  return rows, seconds, output
end

function support.all_ok(rows)
  for _, row in ipairs(rows) do
    assert(row.status == "ok" and row.checked, row.reason)
  end
  return rows
end

function support.verdict(met)
  support.missed = support.missed + (met and 0 or 1)
  return met and "met" or "MISSED"
end

function support.median(values)
  table.sort(values)
  return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
end

return support
