-- The charts that suit a run's rows, from the axes of its sweeps.
local axes = require "blasbench.axes"
local boxes = require "blasbench.chart.boxes"
local Chart = require "blasbench.chart.chart"
local plot = require "blasbench.chart.plot"
local words = require "blasbench.chart.words"

---A chart that is not drawn yet.
---@alias bb.Sketch { rows: bb.Row[], spec: bb.ChartSpec, name: string }

local choose = {}

local MOST_CHARTS, LEAST_STEPS = 12, 4

---@param rows bb.Row[]
---@param spec bb.ChartSpec
---@return bb.Row[]
local function shown_by(rows, spec)
  local kept = {}
  for _, row in ipairs(rows) do
    kept[#kept + 1] = Chart.shows(row, spec) and row or nil
  end
  return kept
end

---Whether two sizes make a grid that is mostly filled.
---@param rows bb.Row[]
---@param sizes string[]
---@return boolean
local function is_grid(rows, sizes)
  local across, down = #axes.divide(rows, { sizes[1] }), #axes.divide(rows, { sizes[2] })
  local filled = #axes.divide(rows, { sizes[1], sizes[2] })
  return down >= LEAST_STEPS and across * down <= math.min(1.5 * filled, boxes.MOST_CELLS)
end

---One chart for each value of some fields.
---@param sketches bb.Sketch[]
---@param rows bb.Row[]
---@param names string[]
---@param spec bb.ChartSpec
local function add_each(sketches, rows, names, spec)
  for _, group in ipairs(axes.divide(rows, names)) do
    local measured = shown_by(group, { kind = "bars", y = spec.value or spec.y })
    local repeats = spec.kind == "heat" and #axes.divide(group, { spec.x, spec.y }) < #group
    sketches[#sketches + 1] = measured[1]
      and {
        rows = group,
        spec = repeats and { kind = "points", x = spec.x, y = spec.value } or spec,
        name = words.name(group[1], names),
      }
  end
end

---@param sketches bb.Sketch[]
---@param rows bb.Row[] of one routine
---@return boolean whether they have a size along which to draw
local function add_by_size(sketches, rows)
  local y = Chart.measure_of(rows)
  local measured = shown_by(rows, { kind = "bars", y = y })
  local sizes = Chart.sizes_among(measured, axes.of(measured))
  if not sizes[1] then
    return false
  elseif sizes[2] and is_grid(measured, sizes) then
    local spec = { kind = "heat", x = sizes[1], y = sizes[2], value = y }
    local cells = shown_by(rows, spec)
    add_each(sketches, cells, axes.of(cells, { spec.x, spec.y }), spec)
    return true
  end
  local series, apart = axes.of(measured, { sizes[1] }), {}
  if 2 * #axes.divide(measured, series) > #measured then
    -- Too few points would fall on each line.
    if #measured <= boxes.MOST_BARS then
      return false
    end
    local x = y == "gflops" and "flops" or measured[1].bytes and "bytes" or sizes[1]
    local spec = { kind = "points", x = x, y = y, log_x = true }
    add_each(sketches, shown_by(measured, spec), {}, spec)
    return true
  end
  while #axes.divide(measured, series) > #plot.COLOURS do
    table.insert(apart, 1, table.remove(series))
  end
  if apart[1] and not series[1] then
    apart, series = { table.unpack(apart, 2) }, {}
    add_each(sketches, measured, apart, { kind = "points", x = sizes[1], y = y })
  else
    add_each(sketches, measured, apart, { kind = "lines", x = sizes[1], y = y, series = series })
  end
  return true
end

---@param sketches bb.Sketch[]
---@param rows bb.Row[] of any routines
local function add_bars(sketches, rows)
  local by_measure = { gflops = {}, gbps = {}, time_us = {} }
  for _, row in ipairs(rows) do
    table.insert(by_measure[Chart.measure_of { row }], row)
  end
  for _, y in ipairs { "gflops", "gbps", "time_us" } do
    local spec = { kind = "bars", y = y }
    local measured = shown_by(by_measure[y], spec)
    local pages = math.ceil(#measured / boxes.MOST_BARS)
    local each = math.ceil(#measured / math.max(pages, 1))
    for page = 1, measured[2] and pages or 0 do
      local part = table.move(measured, (page - 1) * each + 1, page * each, 1, {})
      local name = pages > 1 and ("part %d of %d"):format(page, pages) or ""
      sketches[#sketches + 1] = { rows = part, spec = spec, name = name }
    end
  end
end

---@param rows bb.Row[]
---@return bb.Chart[]
---@return string? note on those that are left out
function choose.charts(rows)
  local sketches, sizeless, charts = {}, {}, {}
  local routines = axes.divide(rows, { "routine" })
  for _, group in ipairs(routines) do
    local first = #sketches + 1
    if not add_by_size(sketches, group) then
      table.move(group, 1, #group, #sizeless + 1, sizeless)
    end
    for index = first, routines[2] and #sketches or 0 do
      sketches[index].name = group[1].routine .. " " .. sketches[index].name
    end
  end
  add_bars(sketches, sizeless)
  local left_out = #sketches - MOST_CHARTS
  sketches = table.move(sketches, 1, MOST_CHARTS, 1, {})
  for _, kind in ipairs { "roofline", "power" } do
    local shown, roofed = shown_by(rows, { kind = kind }), kind == "power"
    for _, row in ipairs(shown) do
      roofed = roofed or row.peak_gflops ~= nil
    end
    sketches[#sketches + 1] = roofed and shown[1] and { rows = shown, spec = { kind = kind } } or nil
  end
  for index, sketch in ipairs(sketches) do
    local name = (sketch.name or ""):gsub(" $", "")
    charts[index] = Chart.new(sketch.rows, sketch.spec, name ~= "" and ": " .. name or nil)
  end
  return charts,
    left_out > 0 and ("%d more charts are left out; the table has all rows."):format(left_out) or nil
end

return choose
