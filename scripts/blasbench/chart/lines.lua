-- The charts that are plots: one field against another, a roofline, and power over time.
local axes = require "blasbench.rows.axes"
local grouping = require "blasbench.util.grouping"
local peaks = require "blasbench.rows.peaks"
local plot = require "blasbench.chart.plot"
local Scale = require "blasbench.chart.scale"
local text = require "blasbench.util.text"
local words = require "blasbench.chart.labels"

local curves = {}

local MAX_LIMITS = 10

---@param rows table<string, any>[]
---@param names string[] the fields that make a series
---@param add_points fun(points: bb.Point[], row: table<string, any>)
---@return bb.Series[]
---@return table<string, any>[][] the rows of each
local function series_of(rows, names, add_points)
  local all, groups = {}, grouping.by_fields(rows, names)
  for index, group in ipairs(groups) do
    all[index] = { name = words.name(group[1], names), points = {} }
    for _, row in ipairs(group) do
      add_points(all[index].points, row)
    end
  end
  return all, groups
end

---A limit for each peak that the rows were held against.
---@param groups table<string, any>[][]
---@param field "peak_gflops"|"peak_gbps"
---@param size number of the axis's unit
---@param sloped? boolean
---@return bb.Limit[]
local function peaks_of(groups, field, size, sloped)
  local limits, by_level = {}, {}
  for index, group in ipairs(groups) do
    for _, row in ipairs(group) do
      local level = (row[field] or 0) > 0 and (row.peak_gbps or 0) > 0 and row[field] / size
      local id = level and (sloped and text.of(level) .. " " .. text.of(row.peak_gbps) or level)
      if id and not by_level[id] and #limits < MAX_LIMITS then
        by_level[id] = { y = level, series = index, slope = sloped and row.peak_gbps / size or nil }
        limits[#limits + 1] = by_level[id]
      end
      local limit, kind = by_level[id], field == "peak_gbps" and "memory" or peaks.kind(row)
      if limit and kind and not limit[kind] then
        limit[kind], limit.name = true, (limit.name and limit.name .. ", " or "") .. kind
      end
      if limit and limit.series ~= index then
        limit.series = nil
      end
    end
  end
  for _, limit in ipairs(limits) do
    limit.name = ("%s peak %s"):format(limit.name or "", text.rounded(limit.y, 3))
  end
  return limits
end

---@param limits bb.Limit[]
---@param spec bb.ChartSpec
---@param size number of the axis's unit
---@return bb.Limit[]
local function add_levels(limits, spec, size)
  for name, level in pairs(spec.levels or {}) do
    limits[#limits + 1] = { name = name, y = level / size }
  end
  return limits
end

---Whether values span so much that the small ones would be lost on an even scale.
---@param numbers number[]
---@param factor number
---@return boolean
local function spans(numbers, factor)
  local least, most = math.huge, 0
  for _, number in ipairs(numbers) do
    least, most = math.min(least, number), math.max(most, number)
  end
  return least > 0 and most >= factor * least
end

---@param canvas bb.Canvas
---@param rows table<string, any>[] that have both numbers
---@param spec bb.ChartSpec complete
---@return number height
function curves.points(canvas, rows, spec)
  local x_name, x_size = words.unit(rows, spec.x)
  local y_name, y_size = words.unit(rows, spec.y)
  local shown = { spec.x, spec.y, table.unpack(spec.hover --[[@as string[] ]]) }
  local xs, ys, tops = {}, {}, {}
  local all, groups = series_of(rows, spec.series --[[@as string[] ]], function(points, row)
    local x, y = x_size == 1 and row[spec.x] or row[spec.x] / x_size, row[spec.y] / y_size
    xs[#xs + 1], ys[#ys + 1] = x, y
    points[#points + 1] = { x = x, y = y, tip = function() return words.tip(row, shown) end }
  end)
  for index, series in ipairs(all) do
    table.sort(series.points, function(a, b)
      return a.x < b.x
    end)
    series.joined, tops[index] = spec.kind == "lines", 0
    for place, point in ipairs(series.points) do
      tops[index] = math.max(tops[index], point.y)
      series.joined = series.joined and point.x ~= (series.points[place - 1] or {}).x
    end
  end
  local is_rate = spec.y == "gflops" or spec.y == "gbps"
  local limits = is_rate and peaks_of(groups, "peak_" .. spec.y, y_size) or {}
  if spec.y == "gbps" and limits[1] and (rows[1].in_l2 or axes.varies(rows, "in_l2")) then
    y_name = y_name .. "; in the cache, it can pass the peak"
  end
  add_levels(limits, spec, y_size)
  local log_x, log_y = spec.log_x, spec.log_y
  if log_x == nil then
    -- Sizes that grow by factors crowd the lower half of an even scale.
    table.sort(xs)
    log_x = spans(xs, 8) and xs[(#xs + 1) // 2] < xs[#xs] / 3
  end
  if log_y == nil then
    log_y = spec.y == "time_us" and spans(ys, 20) or is_rate and spans(tops, 8)
  end
  for _, limit in ipairs(limits) do
    ys[#ys + 1] = limit.y
  end
  return plot.draw(canvas, {
    x_name = x_name, y_name = y_name, series = all, limits = limits,
    log_x = log_x and spans(xs, 1), log_y = log_y and spans(ys, 1),
    from_zero = is_rate or spec.y == "time_us",
  })
end

curves.lines = curves.points

---@param canvas bb.Canvas
---@param rows table<string, any>[]
---@param spec bb.ChartSpec
---@return number height
function curves.roofline(canvas, rows, spec)
  local y_name, size = words.unit(rows, "gflops")
  local all, groups = series_of(rows, spec.series --[[@as string[] ]], function(points, row)
    local intensity = row.flops / row.bytes
    points[#points + 1] = {
      x = intensity,
      y = row.gflops / size,
      tip = function()
        local tip = words.tip(row, spec.hover --[[@as string[] ]])
        return tip .. "\nflop/byte: " .. text.rounded(intensity, 3)
      end,
    }
  end)
  return plot.draw(canvas, {
    x_name = "operations for each byte", y_name = y_name, log_x = true, log_y = true,
    series = all, limits = peaks_of(groups, "peak_gflops", size, true),
  })
end

---A sustained row's seconds and watts.
---@param row table<string, any>
---@return number[][]
function curves.readings(row)
  local times, found = (row.raw_w and row.raw_at_s or row.trace_s or ""):gmatch "[^,]+", {}
  for word in (row.raw_at_s and row.raw_w or row.trace_w or ""):gmatch "[^,]+" do
    local at, watts = tonumber(times() or "") or -1, tonumber(word) or 0
    found[#found + 1] = at >= 0 and at < 1e9 and watts > 0 and watts < 1e9 and { at, watts } or nil
  end
  return found
end

---The loads of one series are laid end to end.
---@param canvas bb.Canvas
---@param rows table<string, any>[]
---@param spec bb.ChartSpec
---@return number height
function curves.power(canvas, rows, spec)
  local all = series_of(rows, spec.series --[[@as string[] ]], function(points, row)
    local start = points[1] and points[#points].x or 0
    for _, reading in ipairs(curves.readings(row)) do
      points[#points + 1] = {
        x = start + reading[1],
        y = reading[2],
        tip = function()
          local now = ("%s W at %s s"):format(Scale.label(reading[2]), text.rounded(reading[1], 3))
          return now .. "\n" .. words.name(row, spec.hover --[[@as string[] ]])
        end,
      }
    end
  end)
  for _, series in ipairs(all) do
    series.joined = true
  end
  local x_name = #all < #rows and "seconds under load, with the loads end to end" or "seconds"
  return plot.draw(canvas, {
    x_name = x_name, y_name = "W, as read at each instant", from_zero = true, series = all,
    limits = add_levels({}, spec, 1),
  })
end

return curves
