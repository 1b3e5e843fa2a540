-- Rate, clock and power against the data, and over time
local bb = require "blasbench"

local on_cpu = bb.default_device() == "cpu"
local opt = bb.options {
  type = { { on_cpu and "f32" or "bf16" }, "precisions" },
  size = { { on_cpu and 512 or 8192 }, "m, n and k" },
  fill = { { "zeros", "integers", "uniform", "normal" }, "the data" },
  seconds = { on_cpu and 0.5 or 4, "length of each load" },
  steps = { 10, "lines in the table over time" },
}
if not math.tointeger(opt.steps) or opt.steps < 1 or opt.steps > 1000 then
  error("--steps must be a whole number from 1 to 1000", 0)
end

-- A burst waits for the card to cool, so each load starts from the same state.
local cases = {}
for _, type in ipairs(opt.type) do
  for _, size in ipairs(opt.size) do
    for _, fill in ipairs(opt.fill) do
      local case = { type = type, size = size, fill = fill }
      cases[#cases + 1] = case
      cases[#cases + 1] = bb.merge(case, { mode = "sustained", seconds = opt.seconds, raw = true })
    end
  end
end
local results = bb.sweep { routine = "gemm", transa = "T", cases = cases }
if bb.settings().dry_run or bb.settings().shard then
  return results
end

---@param list string?
---@return number[]
local function numbers(list)
  local values = {}
  for word in (list or ""):gmatch "[^,]+" do
    values[#values + 1] = tonumber(word)
  end
  return values
end

---The means over equal parts of a load. A part in which no sample ended is left out.
---@param row bb.Row
---@return table<string, any>[]
local function over_time(row)
  local at, us = numbers(row.raw_at_s), numbers(row.raw_us)
  local mhz, watts = numbers(row.raw_mhz), numbers(row.raw_w)
  local lines, first = {}, 1

  ---@param values number[]
  ---@param last integer
  ---@return number?
  local function mean(values, last)
    local sum, known = 0, 0
    for index = first, values[1] and last or 0 do
      sum, known = sum + values[index], known + (values[index] > 0 and 1 or 0)
    end
    return known > 0 and sum / known or nil
  end

  for last = 1, #at do
    local step = opt.steps / at[#at]
    if
      last == #at
      or math.ceil(at[last] * step) < math.min(math.ceil(at[last + 1] * step), opt.steps)
    then
      local clock, power = mean(mhz, last), mean(watts, last)
      lines[#lines + 1] = {
        fill = row.fill,
        ["until (ms)"] = math.floor(1000 * at[last]),
        gflops = row.flops / mean(us, last) / 1e3,
        clock_mhz = clock and math.floor(clock + 0.5),
        power_w = power and math.floor(power + 0.5),
      }
      first = last + 1
    end
  end
  return lines
end

for _, group in ipairs(results:group("device", "type", "size")) do
  local names =
    "fill,seed,mode,gflops,pct_peak,clock_mhz,throttle,power_w,temperature_c,gflop_per_j"
  print(("device %s, gemm %s, size %s, TN"):format(table.unpack(group.values)))
  print(bb.table(group, bb.range(names .. ",checked,settled,status,reason")))
  for _, row in ipairs(group:filter { mode = "sustained", status = "ok" }) do
    print(
      "\n" .. bb.table(over_time(row), { "fill", "until (ms)", "gflops", "clock_mhz", "power_w" })
    )
  end
  print()
end
