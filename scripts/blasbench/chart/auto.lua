-- The charts that suit a run's rows, from the axes of its sweeps.
local axes = require "blasbench.rows.axes"
local boxes = require "blasbench.chart.heatmap_bars"
local Chart = require "blasbench.chart.chart"
local grouping = require "blasbench.util.grouping"
local plot = require "blasbench.chart.plot"
local values = require "blasbench.util.values"
local words = require "blasbench.chart.labels"

---A chart that is not drawn yet.
---@alias bb.Sketch { rows: bb.Row[], spec: bb.ChartSpec, name: string }

local choose = {}

local MAX_CHARTS, MIN_STEPS = 12, 4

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
  local across = #grouping.by_fields(rows, { sizes[1] })
  local down = #grouping.by_fields(rows, { sizes[2] })
  local filled = #grouping.by_fields(rows, { sizes[1], sizes[2] })
  return math.min(across, down) >= MIN_STEPS
    and across * down <= math.min(1.5 * filled, boxes.MAX_CELLS)
end

---One chart for each value of some fields.
---@param sketches bb.Sketch[]
---@param rows bb.Row[]
---@param names string[]
---@param spec bb.ChartSpec
local function add_each(sketches, rows, names, spec)
  for _, group in ipairs(grouping.by_fields(rows, names)) do
    sketches[#sketches + 1] = { rows = group, spec = spec, name = words.name(group[1], names) }
  end
end

---@param sketches bb.Sketch[]
---@param rows bb.Row[]
---@param spec bb.ChartSpec of a heat map
---@return bb.Row[] those that are on no grid
local function add_heat_maps(sketches, rows, spec)
  local sizes, rest = { spec.x, spec.y }, {}
  local cells = shown_by(rows, spec)
  local names = axes.of(cells, sizes)
  for _, group in ipairs(grouping.by_fields(cells, names)) do
    local measured = shown_by(group, { kind = "bars", y = spec.value })
    if measured[1] and is_grid(group, sizes) and #grouping.by_fields(group, sizes) == #group then
      add_each(sketches, group, names, spec)
    else
      table.move(group, 1, #group, #rest + 1, rest)
    end
  end
  return rest
end

---@param sketches bb.Sketch[]
---@param rows bb.Row[] of one routine
---@param flat? boolean whether heat maps have had their turn
---@return bb.Row[] those that have no size along which to draw
local function add_by_size(sketches, rows, flat)
  local y = Chart.measure_of(rows)
  local measured = shown_by(rows, { kind = "bars", y = y })
  local sizes = Chart.sizes_among(measured, axes.of(measured))
  if not sizes[1] then
    return measured
  elseif sizes[2] and not flat and is_grid(measured, sizes) then
    local spec = { kind = "heat", x = sizes[1], y = sizes[2], value = y }
    return add_by_size(sketches, add_heat_maps(sketches, rows, spec), true)
  end
  local series, apart = axes.of(measured, { sizes[1] }), {}
  if 2 * #grouping.by_fields(measured, series) > #measured then
    -- Too few points would fall on each line.
    if #measured <= boxes.MAX_BARS then
      return measured
    end
    local x = y == "gflops" and "flops" or y == "gbps" and "bytes" or sizes[1]
    local spec = { kind = "points", x = x, y = y, log_x = true }
    add_each(sketches, shown_by(measured, spec), {}, spec)
    return {}
  end
  while #grouping.by_fields(measured, series) > #plot.COLOURS do
    table.insert(apart, 1, table.remove(series))
  end
  if apart[1] and not series[1] then
    add_each(
      sketches,
      measured,
      { table.unpack(apart, 2) },
      { kind = "points", x = sizes[1], y = y }
    )
  else
    add_each(sketches, measured, apart, { kind = "lines", x = sizes[1], y = y, series = series })
  end
  return {}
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
    local pages = math.ceil(#measured / boxes.MAX_BARS)
    local each = math.ceil(#measured / math.max(pages, 1))
    for page = 1, measured[2] and pages or 0 do
      local part = table.move(measured, (page - 1) * each + 1, page * each, 1, {})
      local name = pages > 1 and ("part %d of %d"):format(page, pages) or ""
      sketches[#sketches + 1] = { rows = part, spec = spec, name = name }
    end
  end
end

---@param rows bb.Row[]
---@param source? string where they were taken
---@param power_limit? number
---@return bb.Chart[]
---@return string? note on those that are left out
function choose.charts(rows, source, power_limit)
  local sketches, sizeless, charts = {}, {}, {}
  local routines = grouping.by_fields(rows, { "routine" })
  for _, group in ipairs(routines) do
    local first = #sketches + 1
    local rest = add_by_size(sketches, group)
    table.move(rest, 1, #rest, #sizeless + 1, sizeless)
    for index = first, routines[2] and #sketches or 0 do
      sketches[index].name = group[1].routine .. " " .. sketches[index].name
    end
  end
  add_bars(sketches, sizeless)
  local left_out = #sketches - MAX_CHARTS
  sketches = table.move(sketches, 1, MAX_CHARTS, 1, {})
  for _, kind in ipairs { "roofline", "power" } do
    local shown, roofed = shown_by(rows, { kind = kind }), kind == "power"
    for _, row in ipairs(shown) do
      roofed = roofed or row.peak_gflops ~= nil
    end
    local spec = { kind = kind, levels = kind == "power" and { limit = power_limit } or nil }
    sketches[#sketches + 1] = roofed and shown[1] and { rows = shown, spec = spec } or nil
  end
  for index, sketch in ipairs(sketches) do
    local name = (sketch.name or ""):gsub(" $", "")
    local spec = values.merge(sketch.spec, { source = source })
    charts[index] = Chart.new(sketch.rows, spec, name ~= "" and ": " .. name or nil)
  end
  local note = ("Charts that are left out: %d. The table has all rows."):format(left_out)
  return charts, left_out > 0 and note or nil
end

return choose
