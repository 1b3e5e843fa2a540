-- Loads a script or a preset, and runs it with its arguments.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local jsonl = require "blasbench.rows.jsonl"
local options = require "blasbench.run.options"
local repl = require "blasbench.cli.repl"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"

local script = {}

---@param chunk function?
---@param cause? string
---@return function
local function loaded(chunk, cause)
  return chunk or error(cause, 0)
end

---@param code string
---@param name string
---@return function
function script.load_code(code, name)
  return loaded(load(code, name, "t"))
end

---@param path string
---@return function
function script.load_file(path)
  local beside = (path:match "^.*/" or "./") .. "?.lua;"
  package.path = (package.path:sub(1, #beside) == beside and "" or beside) .. package.path
  session.run.name, session.run.script = path, { (path:find "/" and "" or "./") .. path }
  return loaded(loadfile(path, "t"))
end

---@param name string
---@return function
function script.load_preset(name)
  local preset = catalog.preset(name)
  session.run.name, session.run.summary, session.run.script = name, preset.summary, { name }
  return loaded(load(preset.source, "=blasbench " .. name, "t"))
end

---@param value any
local function show(value)
  if repl.is_row(value) then
    value = Results.new { value }
  elseif type(value) == "table" and not getmetatable(value) then
    value = select(2, pcall(jsonl.json, value))
  end
  print(value)
end

---Runs a script, and prints what it returns if that is wanted.
---@param chunk function
---@param words string[] its arguments
---@param shows boolean
function script.execute(chunk, words, shows)
  local run = session.run
  local ok, settings, arguments = pcall(options.read_common, words)
  if ok then
    settings.quiet = settings.quiet or run.in_host and not core.is_redirected()
    run.settings, run.arguments = settings, arguments
  else
    run.common_options_error = tostring(settings)
  end
  _G.arg = table.move(run.arguments, 1, #run.arguments, 1, { [0] = run.name })
  local returned = table.pack(chunk(table.unpack(run.arguments)))
  options.finalize()
  if run.outputs then
    run.outputs:check_resumed()
  end
  if run.settings.out[1] and not run.rows[1] and not run.report then
    session.notice "no row was recorded, so --out has written nothing"
  end
  for index = 1, shows and returned.n or 0 do
    if returned[index] ~= nil then
      show(returned[index])
    end
  end
end

return script
