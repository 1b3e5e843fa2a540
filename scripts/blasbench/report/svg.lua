-- A document's first chart.
local core = require "blasbench.core"

local svg = {}

---@param document bb.Document
---@return string
function svg.render(document)
  local chart = document.charts()[1] or core.fail "these rows give no chart, so no .svg is written"
  return chart.svg
end

return svg
