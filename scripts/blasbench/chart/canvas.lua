-- Writes SVG. Every value passes through here, so that all text is escaped and no number depends on
-- the locale. Coordinates are in pixels from the top left corner.
local text = require "blasbench.util.text"

---@class bb.Canvas
---@field private parts string[]
local Canvas = {}
Canvas.__index = Canvas

Canvas.WIDTH = 680
Canvas.TEXT_COLOUR = "#1c2430"
Canvas.MUTED_COLOUR = "#5b6675"
Canvas.GRID_COLOUR = "#e4e8ed"

---The average width of a character at the default font size, in pixels.
local CHARACTER_WIDTH = 6.6

---Escapes a string, or formats a number with at most one digit after the decimal point.
---@param value any
---@return string
local function to_svg(value)
  if type(value) == "number" then
    return (text.fixed(value, 1):gsub("%.0$", ""))
  end
  return text.escape_xml(value)
end

---Makes a label printable, and cuts it off with an ellipsis if it is too long.
---@param label string
---@param max_characters integer
---@return string
function Canvas.truncate(label, max_characters)
  label = text.printable(label)
  if utf8.len(label) <= max_characters then
    return label
  end
  return label:sub(1, utf8.offset(label, max_characters) - 1) .. "\u{2026}"
end

---Estimates the width of a label in pixels.
---@param label string
---@return number
function Canvas.width_of(label)
  return CHARACTER_WIDTH * (utf8.len(label) or #label)
end

---@return bb.Canvas
function Canvas.new()
  return setmetatable({ parts = {} }, Canvas)
end

---@param template string SVG markup, with a %s for each value.
---@param ... any
function Canvas:add(template, ...)
  local arguments = { ... }
  for index, value in ipairs(arguments) do
    arguments[index] = to_svg(value)
  end
  self.parts[#self.parts + 1] = template:format(table.unpack(arguments))
end

---@param x number
---@param y number The position of the baseline.
---@param label string
---@param anchor? "middle"|"end"
---@param colour? string
function Canvas:text(x, y, label, anchor, colour)
  local template = '<text x="%s" y="%s" text-anchor="%s" fill="%s">%s</text>'
  self:add(template, x, y, anchor or "start", colour or Canvas.MUTED_COLOUR, label)
end

---Draws a label that reads from bottom to top.
---@param x number
---@param y number The position of the label's middle.
---@param label string
function Canvas:vertical_text(x, y, label)
  local template = '<text transform="translate(%s %s) rotate(-90)" text-anchor="middle">%s</text>'
  self:add(template, x, y, label)
end

---@param points number[] The coordinates as x1, y1, x2, y2 and so on.
---@param colour string
---@param width number
---@param dashes? string
function Canvas:line(points, colour, width, dashes)
  local numbers = {}
  for index, number in ipairs(points) do
    numbers[index] = to_svg(number)
  end
  local template = '<polyline points="%s" fill="none" stroke="%s" stroke-width="%s" '
    .. 'stroke-dasharray="%s" stroke-linejoin="round"/>'
  self:add(template, table.concat(numbers, " "), colour, width, dashes or "none")
end

---Draws a rectangle that has a tooltip.
---@param box number[] Its x, y, width and height.
---@param colour string
---@param tooltip string
function Canvas:box(box, colour, tooltip)
  local template =
    '<rect class="mark" x="%s" y="%s" width="%s" height="%s" fill="%s"><title>%s</title></rect>'
  self:add(template, box[1], box[2], box[3], box[4], colour, tooltip)
end

---Returns the complete SVG: the background and the titles, and then all that has been drawn.
---@param title string
---@param subtitle string
---@param height number
---@return string
function Canvas:finish(title, subtitle, height)
  local head = Canvas.new()
  head:add(
    '<svg xmlns="http://www.w3.org/2000/svg" width="%s" height="%s" viewBox="0 0 %s %s" role="img" '
      .. 'aria-label="%s" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="%s">',
    Canvas.WIDTH, height, Canvas.WIDTH, height, title, Canvas.TEXT_COLOUR
  )
  head:add '<rect width="100%%" height="100%%" fill="#fff"/>'
  local template = '<text x="14" y="24" font-size="15" font-weight="bold">%s</text>'
  head:add(template, Canvas.truncate(title, 80))
  head:text(14, 42, Canvas.truncate(subtitle, 110))
  return table.concat(head.parts, "\n") .. "\n" .. table.concat(self.parts, "\n") .. "\n</svg>\n"
end

return Canvas
