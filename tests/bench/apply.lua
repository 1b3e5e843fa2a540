-- Benchmarks of the three commands that make an unchanged program faster: trace, tune and apply.
local support = require "support"

local opt, parts, verdict, percent = support.opt, support.parts, support.verdict, support.percent

-- Runs a shell command that must succeed, and returns its output.
local function output_of(command)
  local output, status = support.shell(command)
  assert(status == 0, "this failed: " .. command)
  return output
end

-- Traces a command and tunes its calls. Returns the path of the tuning.
local function tuning_for(command, folder, name)
  local log, tuning = ("%s/%s.log"):format(folder, name), ("%s/%s.jsonl"):format(folder, name)
  output_of(("$B trace --quiet --log %s -- %s"):format(log, command))
  support.shell(("$B tune %s --cache cold --quiet --out %s"):format(log, tuning))
  return tuning
end

-- Runs one of programs.py twice plainly and twice under apply, in turn. Returns a list with the
-- name, the two best times and the difference of the outputs for each of its cases.
local function compare_program(program)
  local folder <close> = support.folder()
  local command =
    ("%s %sprograms.py %s %s/outputs.npz"):format(opt.python, opt.folder, program, folder.path)
  local applied = ("$B apply %s -- %s"):format(tuning_for(command, folder.path, program), command)
  local cases, by_name = {}, {}
  for run = 1, 4 do
    local field = run % 2 == 1 and "plain_us" or "tuned_us"
    local output = output_of(run % 2 == 1 and command or applied)
    for name, time_us, difference in output:gmatch "(%S+) (%S+) (%S+)\n" do
      if not by_name[name] then
        by_name[name] = { name = name, plain_us = math.huge, tuned_us = math.huge, difference = 0 }
        table.insert(cases, by_name[name])
      end
      local case = by_name[name]
      case[field] = math.min(case[field], tonumber(time_us))
      case.difference = math.max(case.difference, tonumber(difference) or math.huge)
    end
  end
  return cases
end

-- Each output has gone through up to 32 roundings to bf16, of 2^-9 each.
local MAX_DIFFERENCE = 0.02

local function add_lines(lines, cases)
  for _, case in ipairs(cases) do
    assert(case.difference <= MAX_DIFFERENCE, case.name .. " has other outputs under apply")
    table.insert(lines, {
      (case.name:gsub("(%d)x", "%1 x ")),
      ("%.1f"):format(case.plain_us),
      ("%.1f"):format(case.tuned_us),
      percent(case.plain_us / case.tuned_us),
      ("%.1e"):format(case.difference),
    })
  end
  return lines
end

local function heading(title)
  return { { title, "Plain (us)", "Under `apply` (us)", "Gain", "difference of the outputs" } }
end

function parts.stacks()
  local cases = compare_program "stacks"
  local gains = {}
  for index, case in ipairs(cases) do
    gains[index] = case.plain_us / case.tuned_us
  end
  local mean, worst = support.geometric_mean(gains), math.min(table.unpack(gains))
  local lines = add_lines(heading "Hidden size x FFN x tokens", cases)
  local met = verdict(mean >= 1.05 and worst >= 0.99, "5%%, and no gain under -1%%")
  table.insert(lines, { "geometric mean", "", "", percent(mean), met })
  return lines
end

for _, program in ipairs { "transformers", "fp8", "cupy" } do
  parts[program] = function()
    return add_lines(heading "program", compare_program(program))
  end
end

local function numbers_of(command)
  return { output_of(command):match "(%d+) (%d+) (%S+) (%S+) (%S+)" }
end

function parts.plain_gemm()
  local folder <close> = support.folder()
  local program = opt.peers .. "/plain_gemm"
  local tuning = tuning_for(program .. " once", folder.path, "plain")
  local plain = numbers_of(program)
  local applied = numbers_of(("$B apply %s -- %s"):format(tuning, program))
  local lines = { { "a plain C program", "plain", "under apply", "target" } }
  for index, name in ipairs {
    "wrong elements of hss TN 128 x 128 x 11528",
    "wrong elements in eight threads",
    "us of an untouched classic call",
    "us of an untouched cuBLASLt call",
    "the same, if it has a winner's shape",
  } do
    local target
    if name:find "^wrong" then
      target = "0, " .. verdict(applied[index] == "0")
    else
      target = "+0.3, " .. verdict(applied[index] - plain[index] < 0.3)
    end
    table.insert(lines, { name, plain[index], applied[index], target })
  end
  return lines
end
