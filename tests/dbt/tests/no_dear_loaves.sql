-- Integer division, which rounds down here.
select id from {{ ref('orders') }} where pence // loaves > 300
