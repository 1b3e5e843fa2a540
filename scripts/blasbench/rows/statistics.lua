-- Answers "is A faster than B?". A comparison first estimates the ratio of the two times, with an
-- interval, and then asks `verdict`. The estimators differ only in the measurements they take.
local core = require "blasbench.core"

---The ratio of one time to another. A ratio below 1 means that the first is faster.
---@class bb.Estimate
---@field ratio number
---@field low number The lower end of the interval.
---@field high number The upper end.
---@field margin number The interval is the ratio divided and multiplied by 1 + margin.

local statistics = {}

---Returns the median of some numbers.
---@param numbers number[] At least one.
---@return number
function statistics.median(numbers)
  local sorted = table.move(numbers, 1, #numbers, 1, {})
  table.sort(sorted)
  return (sorted[(#sorted + 1) // 2] + sorted[#sorted // 2 + 1]) / 2
end

---Returns half of the 95% interval of a row's time, as a fraction of that time.
---@param row bb.Row
---@return number
local function uncertainty(row)
  if row.uncertainty then
    return row.uncertainty
  elseif row.noise and row.samples then
    -- Counted mode has only the interquartile range. This is the notch of a box plot.
    return 1.57 * row.noise / row.samples ^ 0.5
  end
  return 0
end

---Returns an estimate of the ratio of two times, with `ratio`, `low`, `high` and `margin`. It
---reaches from ratio / (1 + margin) to ratio * (1 + margin).
---@param ratio number
---@param margin? number The default is 0, for a ratio that is taken as exact.
---@return bb.Estimate
function statistics.estimate(ratio, margin)
  margin = margin or 0
  return { ratio = ratio, low = ratio / (1 + margin), high = ratio * (1 + margin), margin = margin }
end

---Estimates the time of row `a` over that of `b`, with a 95% interval from their samples.
---@param a bb.Row
---@param b bb.Row
---@return bb.Estimate
function statistics.ratio_of_rows(a, b)
  local margin = (uncertainty(a) ^ 2 + uncertainty(b) ^ 2) ^ 0.5
  return statistics.estimate(a.time_us / b.time_us, margin)
end

---Returns Student's t for a two-sided 99% interval.
---@param degrees_of_freedom integer
---@return number
local function student_t(degrees_of_freedom)
  local exact = { 63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499 }
  return exact[degrees_of_freedom]
    or 2.576 + 4.92 / degrees_of_freedom + 10.8 / degrees_of_freedom ^ 2
end

---Estimates the times of the rows `a` over those of `b`, with a 99% interval from the spread
---between the pairs. It covers what all the samples of one row share, such as their graph and their
---place in memory.
---@param a bb.Row[]
---@param b bb.Row[] Row i of `b` was measured together with row i of `a`.
---@return bb.Estimate
function statistics.ratio_of_pairs(a, b)
  local count, sum, squares = #a, 0, 0
  if count < 2 or #b ~= count then
    core.usage_error "ratio_of_pairs takes two lists of rows of the same length, at least 2"
  end
  for index = 1, count do
    local log_ratio = math.log(a[index].time_us / b[index].time_us)
    sum = sum + log_ratio
    squares = squares + log_ratio ^ 2
  end
  local mean = sum / count
  local variance = math.max(0, squares - sum * mean) / (count - 1)
  local half_width = student_t(count - 1) * math.sqrt(variance / count)
  return statistics.estimate(math.exp(mean), math.exp(half_width) - 1)
end

---Returns the shortest and the longest time that the intervals of some rows allow. Both are
---positive, however uncertain a time is.
---@param rows bb.Row[]
---@return number shortest
---@return number longest
function statistics.time_range(rows)
  local shortest, longest = math.huge, 0
  for _, row in ipairs(rows) do
    shortest = math.min(shortest, row.time_us / (1 + uncertainty(row)))
    longest = math.max(longest, row.time_us * (1 + uncertainty(row)))
  end
  return shortest, longest
end

---Returns "faster" or "slower" if the whole interval is beyond the threshold, "same" if it is all
---within, and otherwise "unclear".
---@param estimate bb.Estimate
---@param threshold number The fraction by which the times must differ, such as 0.03.
---@return "faster"|"slower"|"same"|"unclear"
function statistics.verdict(estimate, threshold)
  local upper, lower = 1 + threshold, 1 / (1 + threshold)
  if estimate.low > upper then
    return "slower"
  elseif estimate.high < lower then
    return "faster"
  elseif estimate.high <= upper and estimate.low >= lower then
    return "same"
  end
  return "unclear"
end

---Returns whether row `a` is ok and faster than `b`. Any ok row beats one that is not ok.
---@param a bb.Row
---@param b bb.Row
---@param threshold number
---@return boolean
function statistics.is_faster(a, b, threshold)
  if a.status ~= "ok" or b.status ~= "ok" then
    return a.status == "ok"
  end
  return statistics.verdict(statistics.ratio_of_rows(a, b), threshold) == "faster"
end

---Returns the index of the candidate with the lowest mean time, however small its lead. A row that
---has no time counts as infinitely slow, and the first of equals wins.
---@param candidates bb.Row[][] A list of rows for each candidate.
---@return integer? index Nil if there is no candidate.
function statistics.fastest(candidates)
  local best, best_mean = nil, nil
  for index, rows in ipairs(candidates) do
    if not rows[1] and next(rows) then
      error("fastest takes a list of rows for each candidate, as in { { a }, { b } }", 2)
    end
    local sum = 0
    for _, row in ipairs(rows) do
      sum = sum + (row.time_us or math.huge)
    end
    if not best or sum / #rows < best_mean then
      best, best_mean = index, sum / #rows
    end
  end
  return best
end

return statistics
