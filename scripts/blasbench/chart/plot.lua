-- Series of points against two axes, with a legend, and limits drawn in.
local Canvas = require "blasbench.chart.canvas"
local Scale = require "blasbench.chart.scale"

---@class bb.Point
---@field x number
---@field y number
---@field tip fun(): string

---@class bb.Series
---@field name string
---@field points bb.Point[]
---@field joined? boolean

---A level, reached from the left along y = slope * x if it has a slope.
---@class bb.Limit
---@field name string
---@field y number
---@field slope? number
---@field series? integer whose colour it has

---@class bb.Plot
---@field x_name string
---@field y_name string
---@field log_x? boolean
---@field log_y? boolean
---@field from_zero? boolean of y
---@field series bb.Series[]
---@field limits bb.Limit[]

local plot = {}

plot.COLOURS = {
  "#2563b0", "#e07b1a", "#1f9160", "#c73e3e", "#8155b8", "#1aa3b8", "#8c6239", "#d462a6", "#8f9a1c",
  "#4a5565",
}

local VERDICTS = {
  pass = 1, same = 1, unclear = 2, faster = 3, slower = 4, FAIL = 4,
}
local LEFT, HEIGHT, LINE, MANY_POINTS = 68, 290, 17, 300

---@param spec bb.Plot
---@param index integer
---@return string
local function colour_of(spec, index)
  return plot.COLOURS[VERDICTS[spec.series[index].name] or (index - 1) % #plot.COLOURS + 1]
end

---@param canvas bb.Canvas
---@param spec bb.Plot
---@return number bottom
local function draw_legend(canvas, spec)
  local x, y = 14, 62
  for index, series in ipairs(spec.series[1].name ~= "" and spec.series or {}) do
    local name = Canvas.shortened(series.name, 44)
    local width = Canvas.width_of(name) + 26
    if x + width > Canvas.WIDTH then
      x, y = 14, y + LINE
    end
    canvas:add('<circle cx="%s" cy="%s" r="4.5" fill="%s"/>', x + 5, y - 4, colour_of(spec, index))
    canvas:text(x + 14, y, name, nil, Canvas.INK)
    x = x + width
  end
  return spec.series[1].name ~= "" and y + 16 or 58
end

---@param spec bb.Plot
---@return bb.Scale x
---@return bb.Scale y
local function scales_of(spec)
  local xs, ys = {}, {}
  for _, series in ipairs(spec.series) do
    for _, point in ipairs(series.points) do
      xs[#xs + 1], ys[#ys + 1] = point.x, point.y + 0.0
    end
  end
  for _, limit in ipairs(spec.limits) do
    ys[#ys + 1] = limit.y + 0.0
    xs[#xs + 1] = limit.slope and limit.y / limit.slope / 2
    xs[#xs + 1] = limit.slope and limit.y / limit.slope * 2
  end
  return Scale.new(xs, { log = spec.log_x, tight = true }),
    Scale.new(ys, { log = spec.log_y, from_zero = spec.from_zero })
end

---@param canvas bb.Canvas
---@param spec bb.Plot
---@param x bb.Scale
---@param y bb.Scale
local function draw_axes(canvas, spec, x, y)
  for _, tick in ipairs(y.ticks) do
    canvas:line({ x.from, y:place(tick), x.to, y:place(tick) }, Canvas.RULE, 1)
    canvas:text(x.from - 7, y:place(tick) + 4, Scale.label(tick), "end")
  end
  for _, tick in ipairs(x.ticks) do
    canvas:line({ x:place(tick), y.from + 4, x:place(tick), y.to }, Canvas.RULE, 1)
    canvas:text(x:place(tick), y.from + 18, Scale.label(tick), "middle")
  end
  canvas:line({ x.from, y.to, x.from, y.from, x.to, y.from }, Canvas.SOFT, 1)
  canvas:text((x.from + x.to) / 2, y.from + 38, spec.x_name, "middle", Canvas.INK)
  canvas:upright_text(18, (y.from + y.to) / 2, spec.y_name)
end

---Their names stand in the margin, from the highest down, and keep clear of each other.
---@param canvas bb.Canvas
---@param spec bb.Plot
---@param x bb.Scale
---@param y bb.Scale
local function draw_limits(canvas, spec, x, y)
  table.sort(spec.limits, function(a, b)
    return a.y > b.y
  end)
  local free = 0
  for _, limit in ipairs(spec.limits) do
    local level = y:place(limit.y)
    local colour = limit.series and colour_of(spec, limit.series) or Canvas.SOFT
    local points = { x.from, level, x.to, level }
    if limit.slope then
      local start = math.max(x.least, y.least / limit.slope)
      local ridge = x:place(limit.y / limit.slope)
      points = { x:place(start), y:place(start * limit.slope), ridge, level, x.to, level }
    end
    canvas:line(points, colour, 1.2, "5 4")
    free = math.max(level + 4, free + 13)
    canvas:text(x.to + 6, free, limit.name, nil, colour)
  end
end

---Of many points, those that another of the series would hide are left out.
---@param canvas bb.Canvas
---@param series bb.Series
---@param colour string
---@param place fun(point: bb.Point): number, number
---@param crowded boolean
local function draw_series(canvas, series, colour, place, crowded)
  local kept, line, taken = {}, {}, {}
  for _, point in ipairs(series.points) do
    local x, y = place(point)
    local cell = crowded and x // 3 * 1000 + y // 3 or point
    if not taken[cell] then
      taken[cell], kept[#kept + 1] = true, point
      table.move({ x, y }, 1, 2, #line + 1, line)
    end
  end
  if series.joined and kept[2] then
    canvas:line(line, colour, crowded and 1 or 1.8)
  end
  local form = '<circle class="mark" cx="%s" cy="%s" r="%s"><title>%s</title></circle>'
  local radius = (crowded or series.joined and #kept > 24) and 2.2 or 3.6
  -- The unseen stroke makes a point easier to reach.
  canvas:add('<g fill="%s" stroke="transparent" stroke-width="%s">', colour, crowded and 2 or 6)
  for index, point in ipairs(kept) do
    canvas:add(form, line[2 * index - 1], line[2 * index], radius, point.tip())
  end
  canvas:add "</g>"
end

---@param canvas bb.Canvas
---@param spec bb.Plot with a point in every series
---@return number height
function plot.draw(canvas, spec)
  local top, margin, count = draw_legend(canvas, spec), 28, 0
  for _, limit in ipairs(spec.limits) do
    limit.name = Canvas.shortened(limit.name, 24)
    margin = math.max(margin, Canvas.width_of(limit.name) + 10)
  end
  local x, y = scales_of(spec)
  x.from, x.to, y.from, y.to = LEFT, Canvas.WIDTH - margin, top + HEIGHT, top
  draw_axes(canvas, spec, x, y)
  draw_limits(canvas, spec, x, y)
  for _, series in ipairs(spec.series) do
    count = count + #series.points
  end
  for index, series in ipairs(spec.series) do
    draw_series(canvas, series, colour_of(spec, index), function(point)
      return x:place(point.x), y:place(point.y)
    end, count > MANY_POINTS)
  end
  return top + HEIGHT + 50
end

return plot
