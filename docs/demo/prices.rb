# Something to profile: adds up made-up prices. The argument is the number of items.
class Report
  def price(item)
    item.to_s.reverse.to_i % 100
  end

  def total(items)
    (1..items).sum { |item| price(item) }
  end
end

puts Report.new.total(Integer(ARGV.fetch(0, 5_000_000)))
