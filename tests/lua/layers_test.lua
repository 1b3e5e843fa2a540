-- A folder may use only the folders that come before it in the tables of docs/architecture.md. So
-- there are no cycles between folders, and that page lists every folder.
local lu = require "luaunit"
local support = require "support"

-- Returns the rank of each folder and file that starts a row of a table.
local function documented_ranks()
  local ranks, count = {}, 0
  for cell in support.read "docs/architecture.md":gmatch "\n| (`[^|]*) |" do
    for path in cell:gmatch "`([%w_]+/[%w_/.]*)`" do
      count = count + 1
      ranks[path] = count
    end
  end
  return ranks
end

-- Any string that names a module counts, so that a lazy require cannot hide a cycle.
local function files_used_by(path, source)
  local used = {}
  if path:find "%.lua$" then
    for module in source:gmatch "[\"']blasbench%.([%w_.]+)[\"']" do
      local file = "scripts/blasbench/" .. module:gsub("%.", "/") .. ".lua"
      -- The others are the C module, the libraries that are built in, and the names of classes.
      if module:find "%." or module == "init" then
        table.insert(used, file)
      end
    end
    if source:find "require[ (]*[\"']blasbench[\"']" then
      table.insert(used, "scripts/blasbench/init.lua")
    end
  else
    for header in source:gmatch '#include "([%w_]+/[^"]+)"' do
      table.insert(used, header)
    end
  end
  return used
end

local function violations(ranks, path, source)
  local function rank_of(file)
    return ranks[file] or ranks[file:match "^.*/"]
  end
  if not rank_of(path) then
    return { path .. " is in no folder of docs/architecture.md" }
  end
  local found = {}
  for _, used in ipairs(files_used_by(path, source)) do
    if not rank_of(used) or rank_of(used) > rank_of(path) then
      table.insert(found, ("%s uses %s"):format(path, used))
    end
  end
  return found
end

local tests = {}

function tests.every_file_uses_only_what_comes_before_it()
  local ranks, found, count = documented_ranks(), {}, 0
  local listing = support.shell "find core bindings scripts/blasbench scripts/presets -type f"
  for path in listing:gmatch "[^\n]+" do
    local extension = path:match "%.(%a+)$"
    if extension ~= "rockspec" then
      local own = violations(ranks, path, support.read(path))
      table.move(own, 1, #own, #found + 1, found)
      count = count + 1
    end
  end
  lu.assertEquals(found, {})
  lu.assertTrue(count > 200)
end

function tests.every_documented_folder_exists()
  for path in pairs(documented_ranks()) do
    lu.assertEquals(select(3, support.shell("test -e " .. path)), 0, path)
  end
end

function tests.an_include_or_a_lazy_require_in_the_wrong_direction_is_found()
  local ranks = documented_ranks()
  lu.assertEquals(#violations(ranks, "core/call/new.c", '#include "core/timing/timing.h"'), 1)
  lu.assertEquals(#violations(ranks, "core/timing/new.c", '#include "core/call/call.h"'), 0)
  local lazy = 'local function f() return require("blasbench.run.session").run end'
  lu.assertEquals(#violations(ranks, "scripts/blasbench/rows/new.lua", lazy), 1)
  lu.assertEquals(#violations(ranks, "core/new_folder/new.c", ""), 1)
end

support.on_cpu("layers", tests)
