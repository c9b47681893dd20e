{{ config(severity='warn', warn_if='>1') }}
select id from {{ source('till', 'receipts') }} where loaves > 3
