{{ config(materialized='view', alias='Daily takings') }}
select placed, sum(pence) as pence from {{ ref('sold') }} group by placed
