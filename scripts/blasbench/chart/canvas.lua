-- Writing SVG. Every value goes through here, so that text stays text and no locale shows.
local text = require "blasbench.util.text"

---@class bb.Canvas
---@field private parts string[]
local Canvas = {}
Canvas.__index = Canvas

Canvas.WIDTH, Canvas.INK, Canvas.SOFT, Canvas.RULE = 680, "#1c2430", "#5b6675", "#e4e8ed"

---Of a character at the usual size, on average.
Canvas.LETTER = 6.6

---@param value any
---@return string
function Canvas.value(value)
  return type(value) == "number" and text.fixed(value, 1):gsub("%.0$", "") or text.markup(value)
end

---@param words string
---@param most integer characters
---@return string
function Canvas.shortened(words, most)
  words = text.printable(words)
  return utf8.len(words) <= most and words
    or words:sub(1, utf8.offset(words, most) - 1) .. "\u{2026}"
end

---@param words string
---@return number
function Canvas.width_of(words)
  return Canvas.LETTER * (utf8.len(words) or #words)
end

---@return bb.Canvas
function Canvas.new()
  return setmetatable({ parts = {} }, Canvas)
end

---@param form string markup, with a %s for each value
---@param ... any
function Canvas:add(form, ...)
  local shown = { ... }
  for index, value in ipairs(shown) do
    shown[index] = Canvas.value(value)
  end
  self.parts[#self.parts + 1] = form:format(table.unpack(shown))
end

---@param x number
---@param y number of the baseline
---@param words string
---@param anchor? "middle"|"end"
---@param colour? string
function Canvas:text(x, y, words, anchor, colour)
  local form = '<text x="%s" y="%s" text-anchor="%s" fill="%s">%s</text>'
  self:add(form, x, y, anchor or "start", colour or Canvas.SOFT, words)
end

---@param x number
---@param y number of its middle
---@param words string
function Canvas:upright_text(x, y, words)
  local form = '<text transform="translate(%s %s) rotate(-90)" text-anchor="middle">%s</text>'
  self:add(form, x, y, words)
end

---@param points number[] x and y in turn
---@param colour string
---@param width number
---@param dashes? string
function Canvas:line(points, colour, width, dashes)
  local numbers = {}
  for index, number in ipairs(points) do
    numbers[index] = Canvas.value(number)
  end
  local form = '<polyline points="%s" fill="none" stroke="%s" stroke-width="%s" '
    .. 'stroke-dasharray="%s" stroke-linejoin="round"/>'
  self:add(form, table.concat(numbers, " "), colour, width, dashes or "none")
end

---A rectangle that has a tooltip.
---@param box number[] x, y, width and height
---@param colour string
---@param tip string
function Canvas:box(box, colour, tip)
  local form = '<rect class="mark" x="%s" y="%s" width="%s" height="%s" fill="%s"><title>%s</title>'
  self:add(form .. "</rect>", box[1], box[2], box[3], box[4], colour, tip)
end

---@param title string
---@param subtitle string
---@param height number
---@return string
function Canvas:finish(title, subtitle, height)
  local head = Canvas.new()
  head:add(
    '<svg xmlns="http://www.w3.org/2000/svg" width="%s" height="%s" viewBox="0 0 %s %s" role="img" '
      .. 'aria-label="%s" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="%s">',
    Canvas.WIDTH, height, Canvas.WIDTH, height, title, Canvas.INK
  )
  head:add '<rect width="100%%" height="100%%" fill="#fff"/>'
  local form = '<text x="14" y="24" font-size="15" font-weight="bold">%s</text>'
  head:add(form, Canvas.shortened(title, 80))
  head:text(14, 42, Canvas.shortened(subtitle, 110))
  return table.concat(head.parts, "\n") .. "\n" .. table.concat(self.parts, "\n") .. "\n</svg>\n"
end

return Canvas
