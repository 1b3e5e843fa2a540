-- The charts that are made of boxes: a heat map over two fields, and a bar for each row.
local axes = require "blasbench.rows.axes"
local Canvas = require "blasbench.chart.canvas"
local core = require "blasbench.core"
local grouping = require "blasbench.util.grouping"
local plot = require "blasbench.chart.plot"
local text = require "blasbench.util.text"
local words = require "blasbench.chart.labels"

local boxes = {}

boxes.MAX_CELLS, boxes.MAX_BARS = 40000, 60

---From light to dark, so that the order survives printing in grey.
local SHADES =
  { { 250, 246, 200 }, { 160, 216, 182 }, { 62, 170, 192 }, { 37, 99, 176 }, { 20, 36, 98 } }

---@param share number from 0 to 1
---@return string
local function shade(share)
  local at = math.min(math.floor(share * (#SHADES - 1)), #SHADES - 2)
  local rest, parts = share * (#SHADES - 1) - at, {}
  for index, from in ipairs(SHADES[at + 1]) do
    parts[index] = math.floor(from + rest * (SHADES[at + 2][index] - from) + 0.5)
  end
  return ("#%02x%02x%02x"):format(table.unpack(parts))
end

---A field's values, with numbers in rising order, and the place of each.
---@param rows table<string, any>[]
---@param name string
---@return any[] list
---@return table<any, integer> place
local function steps_of(rows, name)
  local list, place, numeric = {}, {}, true
  for index, group in ipairs(grouping.by_fields(rows, { name })) do
    list[index], numeric = group[1][name], numeric and type(group[1][name]) == "number"
  end
  if numeric then
    table.sort(list)
  end
  for index, value in ipairs(list) do
    place[value] = index
  end
  return list, place
end

---@param rows table<string, any>[]
---@param name string
---@return number least
---@return number most
local function range_of(rows, name)
  local least, most = math.huge, -math.huge
  for _, row in ipairs(rows) do
    least, most = math.min(least, row[name] or least), math.max(most, row[name] or most)
  end
  return least, most
end

---@param canvas bb.Canvas
---@param rows table<string, any>[] one that has no value is shown as a gap, with its reason
---@param spec bb.ChartSpec complete
---@return number height
function boxes.heat(canvas, rows, spec)
  local xs, column_of = steps_of(rows, spec.x)
  local ys, line_of = steps_of(rows, spec.y)
  if #xs * #ys > boxes.MAX_CELLS then
    core.usage_error(
      ("chart: a heat map has at most %d cells; filter the rows"):format(boxes.MAX_CELLS)
    )
  elseif #grouping.by_fields(rows, { spec.x, spec.y }) < #rows then
    local other = axes.of(rows, { spec.x, spec.y })[1] or "nothing"
    core.usage_error(("chart: rows that differ in %s share a cell; filter them"):format(other))
  end
  local left, right, top, bottom = 84, Canvas.WIDTH - 96, 58, 368
  local width, height = (right - left) / #xs, (bottom - top) / #ys
  local heading, _, format = words.unit(rows, spec.value)
  local least, most = range_of(rows, spec.value)
  local gap = math.min(width, height) > 12 and 1 or 0
  canvas:add '<g shape-rendering="crispEdges">'
  for _, row in ipairs(rows) do
    local x = left + (column_of[row[spec.x]] - 1) * width
    local y, value = bottom - line_of[row[spec.y]] * height, row[spec.value]
    local share = value and (most > least and (value - least) / (most - least) or 0.5)
    local failed = row.status == "wrong" or row.status == "error"
    canvas:box(
      { x, y, width + 0.1 - gap, height + 0.1 - gap },
      share and shade(share) or failed and plot.COLOURS[4] or Canvas.RULE,
      words.tip(row, { spec.x, spec.y, spec.value })
    )
    local label = value and format(value) or failed and row.status or "-"
    if height >= 16 and width >= Canvas.width_of(format(most)) + 8 then
      local form =
        '<text x="%s" y="%s" text-anchor="middle" fill="%s" pointer-events="none">%s</text>'
      local colour = (failed or (share or 0) > 0.55) and "#fff" or Canvas.INK
      canvas:add(form, x + width / 2, y + height / 2 + 4, colour, label)
    end
  end
  for step = 0, 49 do
    local form = '<rect x="%s" y="%s" width="14" height="5" fill="%s"/>'
    canvas:add(form, right + 16, bottom - 5 * step - 5, shade(step / 49))
  end
  canvas:add "</g>"
  canvas:text(right + 16, bottom - 260, Canvas.shortened(heading, 12), nil, Canvas.INK)
  for _, share in ipairs { 0, 0.5, 1 } do
    canvas:text(right + 35, bottom - 241 * share, format(least + share * (most - least)))
  end
  local widest = 0
  for _, value in ipairs(xs) do
    widest = math.max(widest, Canvas.width_of(Canvas.shortened(text.of(value), 14)) + 12)
  end
  for index = 1, #xs, math.ceil(widest / width) do
    local label = Canvas.shortened(text.of(xs[index]), 14)
    canvas:text(left + (index - 0.5) * width, bottom + 16, label, "middle")
  end
  for index = 1, #ys, math.ceil(20 / height) do
    local label = Canvas.shortened(text.of(ys[index]), 8)
    canvas:text(left - 7, bottom - (index - 0.5) * height + 4, label, "end")
  end
  canvas:text((left + right) / 2, bottom + 38, text.printable(spec.x), "middle", Canvas.INK)
  canvas:upright_text(18, (top + bottom) / 2, text.printable(spec.y))
  return bottom + 50
end

---@param canvas bb.Canvas
---@param rows table<string, any>[]
---@param spec bb.ChartSpec complete
---@return number height
function boxes.bars(canvas, rows, spec)
  if #rows > boxes.MAX_BARS then
    core.usage_error(("chart: there are at most %d bars; filter the rows"):format(boxes.MAX_BARS))
  end
  local heading, _, format = words.unit(rows, spec.y)
  local names, left, most, peak = {}, 40, 0, "peak_" .. spec.y
  for index, row in ipairs(rows) do
    names[index] = Canvas.shortened(words.name(row, spec.series --[[@as string[] ]]), 44)
    left = math.max(left, Canvas.width_of(names[index]) + 22)
    most = math.max(most, row[spec.y], row[peak] or 0)
  end
  local top, pitch = 62, #rows > 16 and 17 or 26
  local unit, has_peak = most > 0 and (Canvas.WIDTH - 70 - left) / most or 0, false
  for index, row in ipairs(rows) do
    local y, length = top + (index - 1) * pitch, math.max(0, row[spec.y] * unit)
    local tip = words.tip(row, { spec.y, table.unpack(spec.hover --[[@as string[] ]]) })
    if (row[peak] or 0) > 0 then
      has_peak = true
      local shown = ("peak: %s %s"):format(format(row[peak]), heading)
      canvas:box({ left, y, row[peak] * unit, pitch - 5 }, Canvas.RULE, shown)
    end
    canvas:box({ left, y, length, pitch - 5 }, plot.COLOURS[1], tip)
    canvas:text(left - 8, y + pitch / 2 + 2, names[index], "end", Canvas.INK)
    canvas:text(left + length + 5, y + pitch / 2 + 2, format(row[spec.y]), nil, Canvas.INK)
  end
  local bottom = top + #rows * pitch
  canvas:text(left, bottom + 14, heading .. (has_peak and "; the peak is in grey" or ""))
  return bottom + 28
end

return boxes
