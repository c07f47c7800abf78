<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{%- for page in [""] + models|map(attribute="page")|list + devices|map(attribute="page")|list %}
<url><loc>{{ base_url }}{{ page|safe }}</loc>{% if data_date %}<lastmod>{{ data_date[:10] }}</lastmod>{% endif %}</url>
{%- endfor %}
</urlset>
