-- Renders a document as SVG, which holds only its first chart.
local core = require "blasbench.core"

local svg = {}

---@param document bb.Document
---@return string
function svg.render(document)
  local chart = document.charts()[1]
  if not chart then
    core.runtime_error "these rows give no chart, so no .svg is written"
  end
  return chart.svg
end

return svg
