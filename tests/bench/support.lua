-- Helpers for the parts of the benchmark. A part is a function in `support.parts` that returns the
-- lines of a table. The last column has the target in its heading, and the verdicts below it.
-- bench.lua sets `support.opt`.
local bb = require "blasbench"
local jsonl = require "blasbench.rows.jsonl"

local support = { parts = {}, MISSED = "MISSED" }

local function command(...)
  local words = {}
  for index, word in ipairs { ... } do
    words[index] = "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
  end
  return table.concat(words, " ")
end
support.command = command

function support.output_of(...)
  local pipe = assert(io.popen(command(...)))
  local output = pipe:read "a"
  assert(pipe:close(), "this failed: " .. command(...))
  return output
end

-- Runs a shell command, in which $B is blasbench. Returns its output, status and wall time.
function support.shell(line)
  local start = bb.now()
  local pipe = assert(io.popen(("B=%s; %s"):format(command(support.opt.program), line)))
  local output = pipe:read "a"
  return output, select(3, pipe:close()), bb.now() - start
end

-- A command for `shell`, to be formatted with a preset and its arguments. On exit, it prints its
-- user time in hundredths of a second and its peak memory in KiB. System time is left out, because
-- in a virtual machine it is inflated by the first use of each page of memory.
support.MEASURED = [[$B -e 'bb.on_exit(function()
    print(io.open "/proc/self/stat":read "a":match("%%)" .. (" %%S+"):rep(11) .. " (%%d+)"))
    print(io.open "/proc/self/status":read "a":match "VmHWM:%%s*(%%d+)")
  end) return load(bb.preset "%s".source)()' %s]]

local Folder = {
  __close = function(folder)
    support.output_of("rm", "-r", folder.path)
  end,
}

function support.folder()
  return setmetatable({ path = support.output_of("mktemp", "-d"):match "[^\n]+" }, Folder)
end

-- Runs blasbench in a process of its own, and returns its rows, its wall time and its output. Exit
-- status 1 is accepted, because a wrong result is the library's fault.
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

-- Returns the rows and the header of a real record, from which others can be made up.
function support.sample()
  return bb.load(support.opt.folder .. "../data/accept-1.jsonl")
end

function support.save(path, header, count, row_at)
  local file <close> = assert(io.open(path, "wb"))
  file:write(jsonl.header_line(header))
  for index = 1, count do
    file:write(jsonl.row_line(row_at(index)))
  end
end

function support.all_ok(rows)
  for _, row in ipairs(rows) do
    assert(row.status == "ok" and row.checked, row.reason)
  end
  return rows
end

-- Returns the word for a target that was met or missed, and any note after it.
function support.verdict(met, note, ...)
  local word = met and "met" or support.MISSED
  return note and ("%s; %s"):format(word, note:format(...)) or word
end

-- Calls a function with the earlier build in the place of the program, if there is one.
function support.with_earlier(work, ...)
  local opt = support.opt
  if not opt.earlier then
    return nil
  end
  local program = opt.program
  local _ <close> = setmetatable({}, {
    __close = function()
      opt.program = program
    end,
  })
  opt.program = opt.earlier
  return work(...)
end

function support.percent(ratio)
  return ("%.1f%%"):format(100 * ratio - 100)
end

function support.geometric_mean(ratios)
  local log_sum = 0
  for _, ratio in ipairs(ratios) do
    log_sum = log_sum + math.log(ratio)
  end
  return math.exp(log_sum / #ratios)
end

-- Sorts the values in place, and returns their median.
function support.median(values)
  table.sort(values)
  return (values[(#values + 1) // 2] + values[#values // 2 + 1]) / 2
end

return support
