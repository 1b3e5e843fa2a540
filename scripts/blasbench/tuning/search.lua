local search = {}
function search.run() return {} end
return search
