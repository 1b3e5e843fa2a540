-- Benchmarks of users' kernels: the saxpy example against cuBLAS, and how often the verdict of the
-- command kernels is right.
local support = require "support"

local opt, parts, verdict = support.opt, support.parts, support.verdict

function parts.saxpy()
  local rows = support.all_ok((support.run "scripts/examples/saxpy.lua"))
  local lines = { { "saxpy at 2^26", "block", "us", "GB/s", "faster than cublas" } }
  for index, row in ipairs(rows) do
    lines[#lines + 1] = {
      row.impl,
      tostring(row.block or "-"),
      ("%.1f"):format(row.time_us),
      ("%.0f"):format(row.gbps),
      index > 1 and verdict(row.time_us < rows[1].time_us) or "",
    }
  end
  return lines
end

-- Every run is a process of its own.
function parts.verdicts()
  local runs = 20
  local lines = { { "chain<1000> against", "runs", "called different", "called slower", "" } }
  for _, other in ipairs { "chain<1000>", "chain<1030>" } do
    local different, slower = 0, 0
    for _ = 1, runs do
      local said = support.output_of(
        opt.program, "kernels", opt.folder .. "chain.cu", "chain<1000>", other, "--always-time",
        "--grid=1024", "--block=256", "--arg=f32:256Ki", "--quiet"
      ):match "against chain<1000>: ([^\n]*)"
      assert(said:find "interval", said)
      different = different + (said:find "^no measurable" and 0 or 1)
      slower = slower + (said:find "^chain<1000> is faster" and 1 or 0)
    end
    local met = other == "chain<1000>" and different <= 1 or other ~= "chain<1000>" and slower >= 19
    lines[#lines + 1] =
      { other, tostring(runs), tostring(different), tostring(slower), verdict(met) }
  end
  return lines
end
